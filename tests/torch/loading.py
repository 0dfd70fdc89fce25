"""Trains with DataLoader workers, which start in the way that the argument names."""

import sys

import torch
from models import Model


class Tokens(torch.utils.data.Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return torch.arange(6) + index


def fail():
    torch.zeros(1) / 0


if __name__ == "__main__":
    torch.manual_seed(0)
    model = Model()
    optimizer = torch.optim.AdamW(model.parameters())
    for batch in torch.utils.data.DataLoader(
        Tokens(), 2, num_workers=1, multiprocessing_context=sys.argv[1]
    ):
        loss = model(batch)
        loss.backward()
        optimizer.step()
        print(loss.item().hex())
    if "child" in sys.argv:
        child = torch.multiprocessing.get_context(sys.argv[1]).Process(target=fail)
        child.start()
        child.join()
