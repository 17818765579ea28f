"""Copies between a trainer's padded state and the caller's flat arrays."""

from sknn._backends.cpu.records import Transfer
from sknn._compiler.jit import kernel
from sknn._compiler.simd.integers import smaller
from sknn._compiler.simd.pointers import address_of
from sknn._compiler.simd.vectors import (
    add_product,
    broadcast,
    lane_sum,
    lanes,
    load,
    load_first,
    store,
)

LOAD, READ, CHECK = range(3)


@kernel
def copy_state(transfer: Transfer) -> None:
    """Load or read the first `n_slots` slots, or `CHECK` them and read them if finite.

    Loading also zeroes the padding, into which a diverged run may have put NaN.
    """
    action, n_slots = transfer.action, transfer.n_slots
    zero, step = broadcast(transfer.padded, 0), lanes(transfer.padded)
    while True:
        check = zero
        for slot in range(n_slots):
            flat = transfer.moments + (slot - 1) * transfer.n_parameters
            if slot == 0:
                flat = transfer.parameters
            end = address_of(flat + transfer.n_parameters)
            for index in range(transfer.n_pieces):
                piece = transfer.pieces[index]
                row = transfer.padded + (slot * transfer.slot + piece.start)
                n, stride = piece.n_columns, piece.stride
                for _ in range(piece.n_rows):
                    # A sum for each row keeps the chains of additions short.
                    row_check = zero
                    for j in range(0, n, step):
                        if action == LOAD:
                            store(row + j, load_first(flat + j, n - j))
                        elif action == CHECK:
                            row_check = add_product(row_check, zero, load(row + j))
                        elif address_of(flat + (j + step)) <= end:
                            # What runs over the row's end is overwritten by the next.
                            store(flat + j, load(row + j))
                        else:
                            for k in range(j, smaller(j + step, n)):
                                flat[k] = row[k]
                    row, flat, check = row + stride, flat + n, check + row_check
        transfer.is_finite = lane_sum(check) == 0
        if (action != CHECK) | (transfer.is_finite == 0):
            return
        action = READ
