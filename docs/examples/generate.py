"""Write the example tables beside this file. Both are synthetic."""

import datetime
import math
import random
from pathlib import Path

HERE = Path(__file__).parent
source = random.Random(2012)

# Four experts; the one with the small losses changes three times.
lines = ["ada,ben,cleo,dev"]
for best, length in ((0, 60), (2, 50), (1, 40), (0, 50)):
    for _ in range(length):
        losses = (source.betavariate(2, 8) if j == best else source.betavariate(4, 3) for j in range(4))
        lines.append(",".join(f"{loss:.3f}" for loss in losses))
(HERE / "losses.csv").write_text("\n".join(lines) + "\n")

# Daily demand. The seasonal model misses a step in day 70, a new model starts in day 40, and
# the last day has no outcome yet.
lines, yesterday = ["date,y,seasonal,persistence,new_model"], 100.0
for day in range(150):
    usual = 100 + 12 * math.sin(2 * math.pi * day / 7)
    level = usual + 15 * (day >= 70)
    outcome = level + source.gauss(0, 2)
    new_model = f"{level + source.gauss(1, 4):.1f}" if day >= 40 else ""
    date = datetime.date(2025, 1, 1) + datetime.timedelta(day)
    lines.append(f"{date},{f'{outcome:.1f}' * (day < 149)},{usual:.1f},{yesterday:.1f},{new_model}")
    yesterday = outcome
(HERE / "forecasts.csv").write_text("\n".join(lines) + "\n")
