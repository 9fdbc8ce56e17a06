"""Filters for rows whose numbers, in column order, are a spectrum. Each row is filtered alone."""

from dataclasses import replace
from math import factorial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weightd.core.arrays import Array
from weightd.core.dataset import Dataset
from weightd.core.features.settings import HIGHEST_ORDER, WIDEST_WINDOW, InputSettings
from weightd.errors import Invalid


def check_filters(width: int, settings: InputSettings) -> None:
    """Refuse filters that do not suit each other, or rows of `width` numbers."""
    window, order, derivative = _savgol_settings(settings)
    if settings.snv and width < 3:
        raise Invalid(f"`snv` needs a spectrum of 3 numbers or more, and the rows have {width}.")
    if not window:
        if derivative or settings.savgol_order is not None:
            raise Invalid("`savgol_order` and `savgol_derivative` need a `savgol_window`.")
    elif window % 2 == 0 or window > min(width, WIDEST_WINDOW):
        raise Invalid(
            f"`savgol_window` is {window}. It must be odd, and at most the rows' {width:,} numbers."
        )
    elif not 0 <= derivative <= order < min(window, HIGHEST_ORDER + 1):
        raise Invalid(
            f"`savgol_order` is {order}. It must be at least `savgol_derivative` ({derivative}), "
            f"and below `savgol_window` ({window})."
        )


def filtered(data: Dataset, settings: InputSettings) -> Dataset:
    """The rows after standard normal variate scaling, then Savitzky–Golay. Gaps stay gaps."""
    if not (settings.snv or settings.savgol_window):
        return data
    check_filters(data.numbers.shape[1], settings)
    gaps = np.isnan(data.numbers)
    spectra = _bridged(data.numbers, gaps)
    if settings.snv:
        spectra = _standard_normal_variate(spectra)
    if settings.savgol_window:
        spectra = _savitzky_golay(spectra, *_savgol_settings(settings))
    spectra[gaps] = np.nan
    return replace(data, numbers=spectra)


def _savgol_settings(settings: InputSettings) -> tuple[int, int, int]:
    window, order = settings.savgol_window or 0, settings.savgol_order
    return window, 2 if order is None else order, settings.savgol_derivative or 0


def _bridged(numbers: Array, gaps: Array) -> Array:
    """Straight lines across the gaps, so that they do not shift a row's other cells."""
    spectra = np.where(gaps, np.float64(0), numbers)
    for row in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
        missing, present = np.flatnonzero(gaps[row]), np.flatnonzero(~gaps[row])
        spectra[row, missing] = np.interp(missing, present, spectra[row, present])
    return spectra


def _standard_normal_variate(spectra: Array) -> Array:
    # Within ±1 no square overflows, and a flat row is exactly flat.
    peaks = np.abs(spectra).max(axis=1, keepdims=True)
    spectra /= np.where(peaks > 0, peaks, 1)
    spectra -= spectra.mean(axis=1, keepdims=True)
    deviations = spectra.std(axis=1, ddof=1, keepdims=True)
    spectra /= np.where(deviations > 0, deviations, 1)
    return spectra


def _savitzky_golay(spectra: Array, window: int, order: int, derivative: int) -> Array:
    """Cells near an end are read from the polynomial of the first or last whole window."""
    half = window // 2
    powers = np.vander(np.linspace(-1, 1, window), order + 1, increasing=True)
    factors = [factorial(k + derivative) / factorial(k) for k in range(order + 1 - derivative)]
    taps = (powers[:, : len(factors)] * factors) @ np.linalg.pinv(powers)[derivative:]
    taps /= half**derivative
    middle = np.einsum("rcw,w->rc", sliding_window_view(spectra, window, axis=1), taps[half])
    first, last = spectra[:, :window] @ taps[:half].T, spectra[:, -window:] @ taps[half + 1 :].T
    return np.hstack([first, middle, last])
