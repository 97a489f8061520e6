import os

import pytest
import torch

os.environ["HF_HUB_OFFLINE"] = "1"  # some default configs would fetch a backbone's
torch.backends.cudnn.allow_tf32 = False  # which would magnify a difference in the last bit


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
