"""Fuzzes one reader with atheris: ``python -m tests.fuzz.driver TARGET FOLDER [libFuzzer options]``.

`tests.fuzz.run` starts it for each reader, on a build with AddressSanitizer.
"""

import os
import random
import sys
import warnings
from pathlib import Path

import atheris

SLOWDOWN = 10  # by the sanitizer and the counting of branches


def main():
    target, folder, *options = sys.argv[1:]
    os.environ.pop("LD_PRELOAD", None)  # a program that a trainer starts could not load the mutator
    with atheris.instrument_imports(include=["leaves_py"]):
        from tests.fuzz import mutations, targets

        targets.MAX_SECONDS *= SLOWDOWN
        seeds = targets.SEEDS[target]()
        for seed in seeds:  # imports the reader while imports are instrumented
            targets.load_and_score(seed)
    warnings.simplefilter("error", RuntimeWarning)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(folder, f"seed-{number}").write_bytes(seed)

    def mutate(data, max_size, seed):
        rng = random.Random(seed)
        changed = mutations.mutate(data, rng) if rng.random() < 0.7 else atheris.Mutate(data, max_size)
        return mutations.repaired(changed[:max_size])

    atheris.Setup([sys.argv[0], folder, *options], targets.load_and_score, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
