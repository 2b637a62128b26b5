"""The result type of the studies, and their common helpers."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from pnsvm.errors import InputError
from pnsvm.files import PathLike, replace_atomically, write_text


@dataclass(frozen=True)
class Study:
    """The finding of a study, with its table and figures.

    Attributes
    ----------
    name : str
        The study's name, which `save` uses as the stem of the CSV file.
    finding : str
        The result, in a sentence.
    table : pandas.DataFrame
        The data plotted in the figures.
    figures : dict of str to matplotlib.figure.Figure
        The figures, keyed by file stem.
    """

    name: str
    finding: str
    table: Any
    figures: dict[str, Figure]

    def save(self, folder: PathLike) -> list[Path]:
        """Write the table as CSV and each figure as PNG.

        Parameters
        ----------
        folder : str or path-like
            The output directory. It is created if it does not exist, and existing files are replaced.

        Returns
        -------
        list of pathlib.Path
            The files written, the table's first.

        Raises
        ------
        InputError
            If the directory cannot be created, or a file cannot be written.
        """
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot create the directory {folder}: {error.strerror}.") from None
        paths = [Path(folder, f"{self.name}.csv")]
        write_text(paths[0], self.table.to_csv(index=False))
        for name, figure in self.figures.items():
            paths.append(Path(folder, f"{name}.png"))
            with replace_atomically(paths[-1]) as temporary_path:
                figure.savefig(temporary_path, dpi=110)
        return paths


def validate_integers(minimum: int, **values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or int(value) < minimum:
            raise InputError(f"{name} must be an integer >= {minimum}; got {value!r}.")
