"""Units of concentration and of rain, and the gases whose mixing ratios can be turned into mass."""

import re
import unicodedata

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.errors import InputError
from tocsin.readings.words import key, one_of, quoted, suggestion

GAS_CONSTANT_J_MOL_K = 8.314462618
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "in": 25.4}
SPEEDS = {  # in m/s. "" is a speed with no unit
    "m/s": 1.0, "mps": 1.0, "m s-1": 1.0, "km/h": 1 / 3.6, "kph": 1 / 3.6, "mph": 0.44704,
    **dict.fromkeys(("meters/second", "metres/second", "m/sec"), 1.0),
    **dict.fromkeys(("kt", "kts", "kn", "knots"), 1852 / 3600), "": 1.0,
}  # fmt: skip

_MOLE_FRACTION = {"%": 1e-2, "ppm": 1e-6, "ppb": 1e-9, "ppt": 1e-12}
_KG_M3 = {"kg/m3": 1.0, "g/m3": 1e-3, "mg/m3": 1e-6, "ug/m3": 1e-9, "ng/m3": 1e-12}
_SPELLINGS = {
    **{f"{unit}v": unit for unit in _MOLE_FRACTION},
    **dict.fromkeys(("percent", "vol%", "%vol", "%v/v"), "%"),
    "umol/mol": "ppm",
    "nmol/mol": "ppb",
    "pmol/mol": "ppt",
    "mcg/m3": "ug/m3",
}
_ATOMIC_MASS = {
    "H": 1.008, "He": 4.0026, "C": 12.011, "N": 14.007, "O": 15.999, "F": 18.998, "P": 30.974,
    "S": 32.06, "Cl": 35.45,
}  # fmt: skip
GASES = {
    "acetone": "C3H6O", "acetylene": "C2H2", "ammonia": "NH3", "benzene": "C6H6",
    "butadiene": "C4H6", "butane": "C4H10", "carbon dioxide": "CO2", "carbon monoxide": "CO",
    "chlorine": "Cl2", "ethane": "C2H6", "ethanol": "C2H5OH", "ethylene": "C2H4",
    "ethylene oxide": "C2H4O", "formaldehyde": "CH2O", "helium": "He", "hexane": "C6H14",
    "hydrogen": "H2", "hydrogen chloride": "HCl", "hydrogen cyanide": "HCN",
    "hydrogen fluoride": "HF", "hydrogen sulfide": "H2S", "isobutylene": "C4H8",
    "methane": "CH4", "methanol": "CH3OH", "nitric oxide": "NO", "nitrogen dioxide": "NO2",
    "nitrous oxide": "N2O", "ozone": "O3", "pentane": "C5H12", "phosgene": "COCl2",
    "phosphine": "PH3", "propane": "C3H8", "propylene": "C3H6", "styrene": "C8H8",
    "sulfur dioxide": "SO2", "sulfur hexafluoride": "SF6", "toluene": "C7H8",
    "vinyl chloride": "C2H3Cl", "xylene": "C8H10",
}  # fmt: skip
_FORMULAS = {key(word): formula for name, formula in GASES.items() for word in (name, formula)}


def known_unit(text: str) -> str | None:
    """The usual spelling of a unit of concentration, or None if `text` is not one."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\u03bc", "u")
    text = re.sub(r"[\s^*\[\]()]", "", text.replace("\u2212", "-"))
    text = re.sub(r"g[/_.·]?m-?3$", "g/m3", text)
    text = _SPELLINGS.get(text, text)
    return text if text in _MOLE_FRACTION or text in _KG_M3 else None


def depth_unit(text: str) -> str | None:
    """The usual spelling of a unit of rain, or None. Rates and tenths are units of their own."""
    found = re.fullmatch(
        r"(0[.,]1|1/10|tenths?(?:of)?)?(mm|cm|in|millimet(?:er|re)s?|inch(?:es)?)(/hr?|h-1)?",
        re.sub(r"[\s_\[\]()]", "", text.lower()),
    )
    if found is None:
        return None
    return "0.1 " * bool(found[1]) + found[2][:2].replace("mi", "mm") + "/h" * bool(found[3])


def canonical_unit(unit: str) -> str:
    if (known := known_unit(unit)) is None:
        names = ", ".join([*_MOLE_FRACTION, *_KG_M3])
        raise InputError(f"Unknown unit {quoted(unit)}. Use one of {names}.")
    return known


def speed_unit(text: str) -> str:
    """The usual spelling of a unit of speed."""
    usual = {SPEEDS[unit]: unit for unit in ("m/s", "km/h", "mph", "knots")}
    unit = next((usual[SPEEDS[name]] for name in SPEEDS if name and key(name) == key(text)), text)
    one_of("unit", unit, usual.values())
    return unit


def needs_gas(unit: str) -> bool:
    """Whether the unit is a mixing ratio, which takes a molar mass to become mass."""
    return canonical_unit(unit) in _MOLE_FRACTION


def molar_mass_g_mol(gas: str | float) -> float:
    """Of a gas given by name or formula. A number is taken to be the molar mass."""
    if not isinstance(gas, str):
        return gas
    formula = _FORMULAS.get(key(gas).replace("sulph", "sulf"))
    if formula is None:
        raise InputError(
            f"Unknown gas {quoted(gas)}. {suggestion(gas, [*GASES, *GASES.values()])} For another "
            "gas, set molar_mass_g_mol in the site file."
        )
    atoms = re.findall(r"([A-Z][a-z]?)(\d*)", formula)
    return sum(_ATOMIC_MASS[element] * int(count or 1) for element, count in atoms)


def kg_m3_per_unit(
    unit: str, gas: str | float | None, temp_c: ArrayLike, pressure_pa: ArrayLike
) -> NDArray[np.float64]:
    """The mass concentration of one `unit`. For a mixing ratio x it is x M p / (R T)."""
    unit = canonical_unit(unit)
    moles_m3 = np.divide(pressure_pa, GAS_CONSTANT_J_MOL_K * np.add(temp_c, 273.15))
    if unit in _KG_M3:
        return np.full(np.shape(moles_m3), _KG_M3[unit])
    if gas is None:
        raise InputError(
            f'Turning {unit} into mass needs the gas. Add it to the site file: gas = "methane", '
            "for example, or molar_mass_g_mol."
        )
    return np.asarray(_MOLE_FRACTION[unit] * molar_mass_g_mol(gas) * 1e-3 * moles_m3)


def standard_pressure_pa(elevation_m: float) -> float:
    """Pressure in the troposphere of the International Standard Atmosphere."""
    return float(101325.0 * (1 - 0.0065 * elevation_m / 288.15) ** 5.25588)
