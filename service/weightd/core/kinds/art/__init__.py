"""Adaptive resonance: ART-2A, Fuzzy ART and ART1, each also as ARTMAP."""

from weightd.core.kinds.art.network import Art

KIND = Art
