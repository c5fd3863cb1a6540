/* keeper.h - the process between a worker and a test, which leaves nothing behind. */
#pragma once

/* testfan is a keeper when it is started under this name. */
#define KEEPER_NAME "tf-keeper"

int keeper_main(int argc, char **argv);
