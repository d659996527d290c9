"""Does training on made-up sensors help on real ones that the network has not seen?

    python -m benchmarks.random_sensors --train kitti_projected --test kitti_raw kitti_depth --out trial

Two runs of the `small` preset see the same frames, crops and colours, from the same first weights: one under
the default five variants, one under `random`. `--train` must not hold drive 0001, whose frames 5-16 (left
camera) are the test. Runs that are finished are not trained again.
"""

import reslan_models
from reslan_models.training import resolve_settings, train

from .trial import VARIANTS, official_frames, training_shards, trial_parser

RECIPES = {"five": VARIANTS, "random": ["random"]}
TESTED = ["vlp16", "hdl32e", "os1-32", "line4", "sparse64"]


def main() -> None:
    parser = trial_parser(__doc__)
    parser.add_argument("--steps", type=int, help="in each of the five epochs; the preset's by default")
    arguments = parser.parse_args()

    training, test = training_shards(arguments), official_frames(arguments)
    for seed in range(arguments.seeds):
        runs = []
        for name, variants in RECIPES.items():
            settings = resolve_settings(
                "small", variants=variants, seed=seed, steps=arguments.steps, validation_frames=0
            )
            runs.append(train(training, settings, arguments.out / f"{name}-{seed}", resume=True))
        print(reslan_models.evaluate(test, runs, TESTED), flush=True)
    print(reslan_models.evaluate(test, "nearest", TESTED))


if __name__ == "__main__":
    main()
