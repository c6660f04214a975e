"""Step 78: cross-validate, to score the model's settings on texts that it has not seen, or to try others.

The rows are dealt into folds. For each fold, the real steps 72 and 73 learn from all the other rows, in a temporary
folder and with the settings that theta.npy was asked for. Step 76 then labels the fold.

Reads   sentiment.txt, theta.npy
Writes  result.txt and result.json, with every row labelled by a model that never saw it; with --try, nothing
Prints  the scores; with --try, a ranked table
Example python knock78_crossval.py --folds 10
        python knock78_crossval.py --try learning-rate=0.03,0.1 --try ngrams=1,2
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import itertools
import json
import math
import shlex
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from knocklib.base import parallel
from knocklib.base.messages import KnockError, note, printable
from knocklib.cli import Checked, param, processes, run_step, scripts, show_settings, trials
from knocklib.cli.trials import Settings, Tried
from knocklib.formats import corpus, features, freshness, labels, model, results, vectors
from knocklib.formats.corpus import Corpus
from knocklib.formats.model import Model
from knocklib.formats.results import Origin, Results
from knocklib.formats.tasks import Task
from knocklib.scoring import folds, metrics, ranking, report
from knocklib.text.recipes import RECIPES
from knocklib.training import near_copies


@dataclass(frozen=True)
class Params(Checked):
    folds: int = param(5, "how many parts the rows are dealt into", at_least=2, metavar="N")
    seed: int = param(0, "for dealing the rows", at_least=0, metavar="N")
    plain: bool = param(False, "let the copies of a text fall in different folds, as published tables do")
    try_: tuple[str, ...] = param((), "values to compare for a parameter of step 72 or 73", metavar="NAME=V1,V2")
    jobs: int | None = param(None, "folds at once (default: enough for every core)", at_least=1, metavar="N")
    theta: Path | None = param(None, "the model whose settings to use (default: theta.npy in --dir)", metavar="FILE")
    json: bool = param(False, "print one JSON object, as step 77 does")
    dir: Path = param(Path("data"), "the folder that the steps share")


SCRIPTS = Path(__file__).resolve().parent
FEATURISER, LABELLER = SCRIPTS / features.STEP, SCRIPTS / "knock76_label.py"

Outcome = Results | KnockError  # a setting that fails must not spoil the others that are being tried


@dataclass(frozen=True)
class Experiment:
    """All that the folds take from the model. Whatever it derived from the corpus, they derive from their own rows."""

    trainer: Path
    asked_of_72: Settings
    asked_of_73: Settings
    stop_words: frozenset[str]
    positive: str | None
    shared: Path  # the steps' folder
    scratch: Path
    deleted: frozenset[bytes] = frozenset()  # the lines that the user took out of features.txt

    def uses_encoder(self, tried: Settings) -> bool:
        recipe = RECIPES.get(str((self.asked_of_72 | tried).get("recipe")))
        return recipe is not None and recipe.encoder is not None

    def choose_features(self, folder: Path, rows: Corpus, tried: Settings) -> set[str]:
        """Step 72 on these rows. Returns its warnings."""
        folds.write(folder / "sentiment.txt", rows)
        # The whole corpus has been checked, so a label that is rare in a fold is no slip.
        corpus.write_choices(folder / "sentiment.txt", corpus.Choices(self.positive, accepted=tuple(rows.labels)))
        (folder / "stopwords.txt").write_bytes("\n".join(sorted(self.stop_words)).encode())
        if self.uses_encoder(tried):
            vectors.lend(self.shared, folder)
        warnings = scripts.run(FEATURISER, scripts.as_flags(self.asked_of_72 | tried), folder)
        if self.deleted:
            lines = (folder / "features.txt").read_bytes().splitlines()
            (folder / "features.txt").write_bytes(b"".join(line + b"\n" for line in lines if line not in self.deleted))
        return warnings

    def feature_lines(self, rows: Corpus, tried: Settings) -> set[bytes]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            self.choose_features(Path(name), rows, tried)
            return set(Path(name, "features.txt").read_bytes().splitlines())

    def answers(
        self, rows: Corpus, is_held_out: np.ndarray, tried_in_72: Settings, tried_in_73: list[Settings]
    ) -> tuple[list[Outcome], set[str]]:
        """Label the held-out rows, with a model of the others for each setting of step 73. Also returns warnings."""
        training, held_out = rows.subset(~is_held_out).without_absent_labels(), rows.subset(is_held_out)
        if (only_answer := folds.only_answer(training, held_out)) is not None:
            return [only_answer] * len(tried_in_73), set()
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            folder, theta, test = Path(name), Path(name, "fold.npy"), Path(name, "test.txt")
            try:
                warnings = self.choose_features(folder, training, tried_in_72)
            except KnockError as error:
                return [error] * len(tried_in_73), set()
            stand_ins = np.repeat(training.y[:1], len(held_out.y), axis=0)  # the true labels never enter the folder
            folds.write(test, replace(training, texts=held_out.texts, y=stand_ins))
            outcomes: list[Outcome] = []
            for tried in tried_in_73:
                settings = without_weights_for(set(rows.labels) - set(training.labels), self.asked_of_73 | tried)
                try:
                    warnings |= scripts.run(self.trainer, [*scripts.as_flags(settings), f"--out={theta}"], folder)
                    scripts.run(LABELLER, [f"--theta={theta}", str(test)], folder)
                    outcomes.append(results.read(folder / "result.txt"))
                except KnockError as error:
                    outcomes.append(error)
        return outcomes, warnings


def without_weights_for(absent: set[str], settings: Settings) -> Settings:
    """Step 73 refuses a weight for a class that it does not meet."""
    if not isinstance(weights := settings.get("class_weight"), list):
        return settings
    gone = set(map(labels.class_of, absent))
    kept = [weight for weight in map(str, weights) if labels.class_of(weight.rpartition("=")[0]) not in gone]
    return settings | {"class_weight": kept}


def trainer_of(trained: Model) -> Path:
    """A model may come from anywhere, so the script that it names must be one of the trainers beside this one."""
    script = f"{trained.trainer}.py"
    if script not in [path.name for path in SCRIPTS.glob("knock73*.py")]:
        raise KnockError(f"the model's trainer, {script}, is not a knock73*.py in {SCRIPTS}; run {model.STEP}")
    return SCRIPTS / script


def deleted_features(experiment: Experiment, trained: Model, rows: Corpus) -> frozenset[bytes]:
    """The lines that were kept would not do: they were chosen with the held-out rows in sight."""
    if not trained.has_seen(rows).all():
        raise KnockError(
            f"{rows.path} has changed since the model's features were edited, so the deleted ones "
            f"cannot be told; run {features.STEP} and {model.STEP}"
        )
    (written,) = processes.each([partial(experiment.feature_lines, rows, {})])
    kept = {line.encode() for line in trained.features.names()}
    note(f"note: features deleted by hand stay out of every fold: {len(written - kept):,}")
    if kept - written:
        note(f"note: features added by hand are not carried into the folds: {len(kept - written):,}")
    return frozenset(written - kept)


def experiment_for(trained: Model, rows: Corpus, scratch: Path, params: Params) -> Experiment:
    stop_words = trained.features.stop_words
    if not stop_words and params.try_ and (params.dir / "stopwords.txt").exists():  # a tried recipe may need some
        stop_words = features.read_stop_words(params.dir)
    positive = trained.labels[1] if trained.task is Task.TWO_CLASSES and trained.why_positive else None
    asked = trained.features.asked, trained.asked
    experiment = Experiment(trainer_of(trained), *asked, stop_words, positive, params.dir, scratch)
    if trained.features.edited:
        return replace(experiment, deleted=deleted_features(experiment, trained, rows))
    return experiment


def folds_at_once(count: int, cores: int) -> int:
    """Five folds on two cores run as three and two, since a last fold alone would leave a core idle."""
    return math.ceil(count / max(count // cores, 1))


def out_of_fold(rows: Corpus, trained: Model, fold_of_row: np.ndarray, tried: Tried, params: Params) -> list[Outcome]:
    """For each setting of step 72, and within it each of step 73: every row labelled by a model that never saw it."""
    with tempfile.TemporaryDirectory(prefix="knock78-") as scratch:
        experiment = experiment_for(trained, rows, Path(scratch), params)
        for settings in filter(experiment.uses_encoder, tried.in_72):  # or else each fold would encode its own texts
            processes.each([partial(experiment.feature_lines, rows, settings)])
        jobs = [
            partial(experiment.answers, rows, fold_of_row == fold, settings, tried.in_73)
            for settings in tried.in_72
            for fold in range(params.folds)
        ]
        at_once = min(params.jobs or folds_at_once(params.folds, parallel.cores()), len(jobs))
        answers, warnings = zip(*processes.each(jobs, at_once), strict=True)
    for warning in sorted(set().union(*warnings)):
        note(warning)

    outcomes: list[Outcome] = []
    for first in range(0, len(jobs), params.folds):
        for by_fold in zip(*answers[first : first + params.folds], strict=True):
            errors = [outcome for outcome in by_fold if isinstance(outcome, KnockError)]
            outcomes.append(errors[0] if errors else folds.joined(rows, trained, fold_of_row, by_fold))
    return outcomes


def command(script: Path, settings: Settings, *others: str) -> str:
    return printable(shlex.join([script.name, *scripts.as_flags(settings), *others]))


def show_scores(found: Results, fold_of_row: np.ndarray, params: Params) -> None:
    report.note_positive(found)
    report.note_flattery(found)
    name, scores = metrics.main_score_name(found.task), metrics.summary(found)
    by_fold = [metrics.main_score(found.subset(fold_of_row == fold)) for fold in range(params.folds)]
    if params.json:
        key = "fold_micro_f1" if found.task is Task.SEVERAL_LABELS else "fold_accuracies"
        print(json.dumps(scores | {key: by_fold}, ensure_ascii=False))
    else:
        print(f"{report.as_text(scores, found.task)}\n\n{name} by fold", *(f"{one:.4f}" for one in by_fold), sep="  ")


def show_ranking(outcomes: list[Outcome], tried: Tried, trained: Model, groups: np.ndarray, params: Params) -> None:
    finished = []
    for (in_72, in_73), outcome in zip(itertools.product(*tried), outcomes, strict=True):
        if isinstance(outcome, KnockError):
            note(f"warning: {shlex.join(scripts.as_flags(in_72 | in_73))} is left out, as {outcome}")
        else:
            finished.append(ranking.Trial(in_72 | in_73, outcome))
    if len(finished) < len(outcomes):
        note("note: the trials also take the flags that the model was trained with; to drop one, train it again")
    entries = ranking.ranked(finished, groups)

    best_72, best_73 = ({name: entries[0]["settings"][name] for name in step[0]} for step in tried)
    where = [] if params.dir == Params.dir else [f"--dir={params.dir}"]
    commands = ["python " + command(trainer_of(trained), trained.asked | best_73, *where)]
    if best_72 or not trained.features.edited:  # without need, step 72 must not undo the user's edits
        commands.insert(0, "python " + command(FEATURISER, trained.features.asked | best_72, *where))
    if best_72 and trained.features.edited:
        note("note: the scores are without the features that you deleted; delete them again after step 72")
    if params.json:
        print(json.dumps({"trials": entries, "commands": commands}, ensure_ascii=False))
    else:
        print(ranking.as_text(entries, finished[0].found.task), "\nto train the best:", *commands, sep="\n")


def run(params: Params) -> None:
    show_settings(params)
    rows = corpus.read_for_training(params.dir)
    if not (path := params.theta or params.dir / "theta.npy").exists():
        raise KnockError(f"{path} is missing, and the folds take their settings from it; run {model.STEP}")
    trained, model_digest = freshness.read_model(params.dir, path), freshness.fingerprint(path)
    tried = trials.combinations(params.try_, FEATURISER, trainer_of(trained))
    note(f"each fold runs: {command(FEATURISER, trained.features.asked)}")
    note(f"each fold runs: {command(trainer_of(trained), trained.asked)}")

    groups = np.arange(len(rows.y)) if params.plain else near_copies.groups(rows.texts, rows.text_ids)
    fold_of_row = folds.stratified(rows.task, rows.y, groups, params.folds, params.seed)
    if rare := folds.unlearnt(rows, fold_of_row):
        note(f"note: some labels have too few texts to be learnt in every fold: {labels.listed(rare)}")
    outcomes = out_of_fold(rows, trained, fold_of_row, tried, params)

    found = next((outcome for outcome in outcomes if isinstance(outcome, Results)), outcomes[0])
    if isinstance(found, KnockError):
        raise found
    if params.try_:
        show_ranking(outcomes, tried, trained, groups, params)
        return
    seen = folds.count_split_copies(rows.text_ids, fold_of_row) if params.plain else 0
    origin = Origin(found.labels, results.OUT_OF_FOLD, seen, rows.path, rows.digest, path, model_digest)
    results.write(params.dir, found, origin)
    note(f"wrote {report.described(len(rows.y), origin.kind)} to {params.dir / 'result.txt'}")
    show_scores(replace(found, origin=origin), fold_of_row, params)


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
