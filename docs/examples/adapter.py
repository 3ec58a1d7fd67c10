"""Hedge behind the protocol of `regretlab verify --command`. Port this loop to your own language."""

import json
import math
import sys


def hedge(losses, eta):
    spent = [0.0] * len(losses[0])
    for row in losses:
        least = min(spent)
        masses = [math.exp(-eta * (each - least)) for each in spent]
        total = sum(masses)
        yield [mass / total for mass in masses]
        spent = [each + loss for each, loss in zip(spent, row, strict=True)]


for line in sys.stdin:
    request = json.loads(line)
    weights = list(hedge(request["losses"], request["parameters"]["eta"]))
    print(json.dumps({"weights": weights}), flush=True)
