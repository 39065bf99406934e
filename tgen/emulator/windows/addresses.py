"""The plan of a PE process's memory."""

from tgen.emulator.memory.regions import PAGE

ALLOCATION_STEP = 0x1_0000
SPARE_START = 0x1000_0000
"""Where the search for room for a relocated image begins."""
HEAP_START = 0x2000_0000
RESERVED_START = 0x7900_0000
"""No image goes above this, so an overflowing stack meets unmapped memory."""
STACK_END = 0x7E00_0000
TRAPS_START = 0x7E10_0000
GATE_START = 0x7F00_0000
CODE_START = 0x7F10_0000
"""From here to the thread block is room for code that the host writes."""
THREAD_BLOCK = 0x7FFD_E000
LAST_ERROR = THREAD_BLOCK + 0x34
PROCESS_BLOCK = THREAD_BLOCK + PAGE
