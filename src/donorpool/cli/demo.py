"""The generated file of hospital stays for the command `demo`.

Its diagnosis codes are hierarchical and most are rare. Age is more often missing for diagnoses of the old, so
the mean of the reported ages is biased.
"""

from pathlib import Path

import numpy as np
import polars as pl

from donorpool._util.arrays import Floats
from donorpool.errors import FileError, quoted
from donorpool.io.output import write_all

# The demonstration writes these files, and replaces them only if it wrote them itself.
_FILES = ("stays.csv", "filled.csv", "audit.csv", "report.html")
# Each chapter of the classification has its first and last three-digit category, its share of the stays, its
# mean age, the standard deviations of age between categories and within a code, and its share of women.
_CHAPTERS = (
    (1, 139, 0.06, 52, 16, 21, 0.52),  # infections
    (140, 239, 0.07, 63, 8, 13, 0.52),  # neoplasms
    (240, 289, 0.07, 56, 13, 18, 0.55),  # endocrine and blood
    (290, 319, 0.06, 41, 11, 15, 0.48),  # mental
    (390, 459, 0.18, 70, 5, 13, 0.47),  # circulatory
    (460, 519, 0.10, 55, 20, 19, 0.52),  # respiratory
    (520, 629, 0.14, 57, 10, 18, 0.55),  # digestive and genitourinary
    (630, 679, 0.11, 28, 2, 6, 1.0),  # pregnancy
    (740, 759, 0.01, 9, 7, 12, 0.47),  # congenital
    (800, 999, 0.11, 55, 15, 20, 0.49),  # injuries
)


def _codes(random: np.random.Generator) -> list[tuple[str, float, float, float, float]]:
    """Return each diagnosis code with its share of stays, mean age, standard deviation and share of women."""
    # The codes that start with V3 are for newborns.
    codes = [
        (f"V3{kind}0{way}", 0.06 / 8**kind / (1 + way), 0.0, 0.0, 0.49) for kind in range(4) for way in (0, 1)
    ]
    for first, last, share, typical, between, within, women in _CHAPTERS:
        mean_ages = {}
        for category in range(first, last + 1):
            centre = typical + between * random.normal()
            for digit in random.choice(10, random.integers(1, 7), replace=False):
                mean_ages[f"{category:03}{digit}"] = centre + between * random.normal() / 3
        sizes = random.lognormal(0, 1.9, len(mean_ages))
        for (code, mean_age), size in zip(mean_ages.items(), sizes, strict=True):
            codes.append((code, share * size / sizes.sum(), mean_age, within, women))
    return codes


def generate_stays(size: int = 60_000, seed: int = 0) -> tuple[pl.DataFrame, float]:
    """Return a table of stays, and their mean age before any ages were removed."""
    random = np.random.default_rng(seed)
    code, share, typical, spread, women = (np.array(values) for values in zip(*_codes(random), strict=True))
    chosen = random.choice(len(code), size, p=share / share.sum())
    deviation: Floats = spread[chosen] * random.normal(size=size)
    age = np.abs(typical[chosen] + deviation).round()
    # A diagnosis that only women have is a pregnancy, which limits the age.
    age = np.where(women[chosen] == 1, np.clip(age, 14, 50), np.minimum(age, 99)).astype(np.int64)
    relative_age: Floats = np.clip(typical[chosen] / 80, 0, 1)
    nonresponse_rate: Floats = 0.05 + 0.2 * relative_age**2
    reported = random.random(size) > nonresponse_rate
    stays = pl.DataFrame(
        {
            "id": np.arange(1, size + 1),
            "diagnosis": code[chosen],
            "sex": np.where(random.random(size) < women[chosen], "F", "M"),
            "age": pl.Series(age).set(pl.Series(~reported), None),
            "days": np.ceil(random.lognormal(0.7 + age / 120, 0.8)).astype(np.int64),
        }
    )
    return stays, float(age.mean())


def write_stays(folder: Path) -> tuple[Path, float]:
    """Write the stays in a folder, and return the file's path and the true mean age.

    A `FileError` is raised if the demonstration would replace files that an earlier one did not write.
    """
    stays, true_mean = generate_stays()
    path = folder / "stays.csv"
    content = stays.write_csv().encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        is_earlier_demo = path.is_file() and path.read_bytes() == content
    except OSError as error:
        raise FileError(f"{quoted(folder)} cannot be used ({error.strerror}). Name another folder.") from None
    if not is_earlier_demo and any((folder / name).exists() for name in _FILES):
        raise FileError(
            f"{quoted(folder)} holds files that the demonstration would replace. Name another folder."
        )
    write_all([(path, lambda file: file.write(content))])
    return path, true_mean
