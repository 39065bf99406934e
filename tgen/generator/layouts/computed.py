"""Layers and positions that an expression works out from the fields of each record."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgen.errors import InputError
from tgen.generator.layouts.arrays import read_array
from tgen.generator.steps.runner import Runner
from tgen.profile.expressions.tree import Expression, Number
from tgen.profile.schema.layout_tables import LayerTable
from tgen.profile.shapes import Axis, span_of
from tgen.terrain.layers import NUMBER_TYPES


def for_each(runner: Runner, formula: Expression, fields: Mapping[str, list[Any]]) -> list[Number]:
    """Its value for each row of `fields`, whose names hide the runner's."""
    scope, results = replace(runner, names=runner.names.copy()), []
    for row in zip(*fields.values(), strict=True):
        runner.machine.check_time()
        scope.names.update(zip(fields, row, strict=True))
        results.append(formula.evaluate(scope))
    return results


def computed_layer(
    runner: Runner, table: LayerTable, address: int, axes: list[Axis]
) -> NDArray[Any]:
    """`table.value` is worked out once for each different set of `table.bits`."""
    assert table.value
    span_of(axes, table.record_bytes)
    in_bytes = [Axis("byte", table.record_bytes, 1), *axes]
    records = read_array(runner.machine, None, address, np.dtype(np.uint8), in_bytes)
    keys = np.zeros(records.shape[:2], np.int64)
    for first, count in table.bits.values():
        places = range(first // 8, (first + count + 7) // 8)
        word = sum(records[..., at].astype(np.int64) << 8 * n for n, at in enumerate(places))
        keys = keys << count | word >> first % 8 & (1 << count) - 1
    different, places_of = np.unique(keys, return_inverse=True)
    fields = {}
    for name, (_, count) in reversed(table.bits.items()):
        fields[name], different = (different & (1 << count) - 1).tolist(), different >> count
    try:
        values = np.array(for_each(runner, table.value, fields), NUMBER_TYPES[table.type])
    except OverflowError:
        raise InputError(f"value gives a number that the type {table.type} cannot hold.") from None
    return values[places_of].reshape(keys.shape)
