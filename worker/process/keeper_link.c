#include "worker/process/keeper_link.h"

#include <glib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(KEEPER_MAX_FDS * sizeof(int))];
} Attachment;

bool keeper_link_send(int socket, const char *text, const int *fds, size_t n_fds, int flags)
{
    g_assert(n_fds <= KEEPER_MAX_FDS);
    Attachment attachment = {.bytes = {0}};
    attachment.header.cmsg_len = CMSG_LEN(n_fds * sizeof(int));
    attachment.header.cmsg_level = SOL_SOCKET;
    attachment.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&attachment.header), fds, n_fds * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){(char *)text, strlen(text)},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = CMSG_SPACE(n_fds * sizeof(int))};
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) > 0;
}

bool keeper_link_receive(int socket, KeeperMessage *received)
{
    Attachment attachment = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){received->text, sizeof received->text - 1},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = sizeof attachment};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, 0));
    if (length <= 0)
        return false;
    received->text[length] = '\0';
    received->is_whole = !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC));
    size_t bytes = message.msg_controllen ? attachment.header.cmsg_len - CMSG_LEN(0) : 0;
    received->n_fds = (int)(bytes / sizeof(int));
    memcpy(received->fds, CMSG_DATA(&attachment.header), bytes);
    return true;
}
