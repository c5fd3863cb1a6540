"""Each copy notes the GPUs that it can use, while the others run."""

import kit
from torch.testing._internal.common_device_type import instantiate_device_type_tests
from torch.testing._internal.common_utils import TestCase, run_tests


class Binding(TestCase):
    def test_computes_on_its_gpu(self, device):
        kit.meet("binding")
        kit.note(cards=kit.cards())
        self.assertEqual(kit.multiply(1, device), kit.SIDE)


instantiate_device_type_tests(Binding, globals(), only_for=kit.DEVICE)

if __name__ == "__main__":
    run_tests()
