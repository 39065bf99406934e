"""`tgen train`: teach the erosion network, and export it."""

import importlib
import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tgen.cli.options import with_settings
from tgen.errors import InputError, MissingExtraError

if TYPE_CHECKING:
    from tgen.neural.training.run import Run
    from tgen.world import Settings


@with_settings("profile", "seed", "options", "engine", "workers", "timeout", "game", "device")
def train(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where the run is kept.")
    ],
    settings: "Settings",
    maps: Annotated[
        int, Option(min=0, max=100_000, help="Training maps of 512×512 from each profile.")
    ] = 48,
    synthetic_maps: Annotated[
        int, Option(min=0, max=100_000, help="Training maps of made-up terrain.")
    ] = 96,
    test_maps: Annotated[
        int, Option(min=1, max=1000, help="Maps from unseen seeds, for each kind of terrain.")
    ] = 16,
    steps: Annotated[int, Option(min=1, help="Steps of the optimiser.")] = 20_000,
    batch: Annotated[int, Option(min=1, max=4096, help="Crops in each step.")] = 2,
    learning_rate: Annotated[float, Option(min=1e-9, max=1, help="At its peak.")] = 0.012,
    start_from: Annotated[
        Path | None, Option(metavar="FILE", help="Go on from the weights of this model.onnx.")
    ] = None,
) -> None:
    """Train an erosion model. The same command resumes an interrupted run."""
    _need_the_extra()
    from tgen.cli.progress import Progress
    from tgen.files import protect_inputs
    from tgen.neural.devices import choose_device
    from tgen.neural.training.run import Run, digest

    if maps + synthetic_maps == 0:
        raise InputError("There is nothing to train on. Raise --maps or --synthetic-maps.")
    device = choose_device(settings.device)
    run = Run(output)
    outputs = (run.data, run.checkpoint, run.model, run.int8_model, run.plan)
    protect_inputs(outputs, [Path(each) for each in (*settings.profile, start_from) if each])
    start_from = start_from and run.starting_model(start_from)
    run.claim(
        {
            "profiles": settings.profile if maps else [],
            "seed": settings.seed,
            "maps": maps,
            "synthetic_maps": synthetic_maps,
            "test_maps": test_maps,
            "start_from": start_from and digest(start_from),
        }
        # Left out when empty, because saved runs without options lack the key and must resume.
        | ({"options": sorted(settings.options)} if settings.options and maps else {})
    )
    trainer = run.trainer(start_from, learning_rate, device)
    if not run.data.exists():
        _gather(run, settings, maps, synthetic_maps, test_maps)
    resumed_at = trainer.step
    with Progress(steps, unit="steps") as progress:

        def show(step: int, loss: float) -> None:
            progress.update(step, worked=step - resumed_at, note=f"loss {loss:.3f}")

        trainer.train(run.data, run.checkpoint, steps, batch, show)
    _print_report(run.finish(trainer))
    print(f"\nUse it with: --model NAME={run.model} --post NAME")


def _need_the_extra() -> None:
    try:
        for module in ("torch", "onnx", "h5py", "numba"):
            importlib.import_module(module)
    except ImportError:
        raise MissingExtraError.for_extra("train", "tgen train") from None


def _gather(run: "Run", settings: "Settings", maps: int, synthetic: int, tests: int) -> None:
    from contextlib import ExitStack

    from tgen.cli.progress import Progress
    from tgen.neural.training import dataset

    with ExitStack() as stack:
        map_sets = [dataset.synthetic_maps("test", tests)]
        if synthetic:
            map_sets.append(dataset.synthetic_maps("train", synthetic))
        if maps:
            from tgen.world import Service
            from tgen.world.samples import sample_maps

            # Scattered chunks of seeds that nobody asked for would only litter the store.
            service = stack.enter_context(Service(settings.model_copy(update={"store": "off"})))
            if dataset.SYNTHETIC in service.profiles:
                raise InputError(
                    f"Made-up terrain is called {dataset.SYNTHETIC}. Rename the profile."
                )
            for name in service.profiles:
                for split, count in (("train", maps), ("test", tests)):
                    ground = sample_maps(service, name, count, dataset.MAP, split == "test")
                    map_sets.append(dataset.MapSet(split, name, count, ground))
        done = itertools.count(1)
        with Progress(sum(each.count for each in map_sets), unit="maps") as progress:
            dataset.build(run.data, map_sets, lambda: progress.update(next(done)))


def _print_report(report: dict[str, Any]) -> None:
    print(f"R² on unseen seeds after {report['steps']:,} steps (change; its fine detail)\n")
    print("| Terrain | Model | Linear baseline | Int8 | Int8 against float, RMS |")
    print("|---|---|---|---|---|")
    for name, scores in report["scores"].items():
        cells = [
            f"{scores[kind]['r2']:.3f}; {scores[kind]['detail_r2']:.3f}"
            for kind in ("model", "linear", "int8")
        ]
        print(f"| {name} | {' | '.join(cells)} | {scores['int8_rms_difference']:.2f} blocks |")
    print(
        f"\nA chunk on one thread: {report['model_seconds'] * 1000:.0f} ms in float32, "
        f"{report['int8_seconds'] * 1000:.0f} ms in int8."
    )
