"""The Xid events of NVIDIA's driver that mean faulty hardware, and what to do about each."""

from typing import NamedTuple

RESET = "Reset the GPU and run again; if this comes back, have the GPU replaced"
_POWER_CYCLE = "Power-cycle the node, and check the card's seating, power cables and cooling"
_LINK = "Reset the GPUs and run again; if this comes back, have the bridge or baseboard checked"
_REPLACE = "Have the GPU replaced"


class Xid(NamedTuple):
    meaning: str
    advice: str = RESET


# Others, such as 13, 31, 43 and 45, mostly follow from a program's own bug or from ending a process.
HARDWARE_XIDS = {
    **dict.fromkeys((46, 61, 62), Xid("the GPU or its microcontroller stopped")),
    48: Xid("double-bit ECC error"),
    54: Xid("auxiliary power is not connected", _POWER_CYCLE),
    63: Xid("a memory row or page was marked for repair"),
    64: Xid("a memory row or page could not be repaired", _REPLACE),
    74: Xid("NVLink error", _LINK),
    79: Xid("the GPU has fallen off the bus", _POWER_CYCLE),
    92: Xid("high rate of single-bit ECC errors"),
    94: Xid("contained uncorrected memory error"),
    95: Xid("uncontained uncorrected memory error"),
    110: Xid("security fault", _POWER_CYCLE),
    **dict.fromkeys((119, 120), Xid("the GPU's system processor failed or timed out")),
    136: Xid("NVLink training failed", _LINK),
    140: Xid("unrecovered ECC error"),
    143: Xid("the GPU failed to initialize"),
    **dict.fromkeys((149, 155), Xid("NVLink error", _LINK)),
    158: Xid("fatal timeout"),
}
