"""Rewrites a 64-bit core as other kernels and debuggers would have written it."""

import struct

SEGMENT = struct.Struct("<IIQQQQQQ")  # type, flags, offset, address, -, file size, size, alignment
PT_NULL, PT_LOAD, PT_NOTE, NT_FILE = 0, 1, 4, 0x46494C45


class Core:
    def __init__(self, path):
        self.path, self.data = path, bytearray(path.read_bytes())
        (self.table,) = struct.unpack_from("<Q", self.data, 32)
        (count,) = struct.unpack_from("<H", self.data, 56)
        self.segments = [
            SEGMENT.unpack_from(self.data, self.table + SEGMENT.size * i) for i in range(count)
        ]
        (at,) = (segment[2] for segment in self.segments if segment[0] == PT_NOTE)
        while True:
            name_size, size, kind = struct.unpack_from("<III", self.data, at)
            self.note = at + 12 + (name_size + 3 & ~3)
            if kind == NT_FILE:
                break
            at = self.note + (size + 3 & ~3)
        (count,) = struct.unpack_from("<Q", self.data, self.note)
        places = self.data[self.note + 16 : self.note + 16 + 24 * count]
        names = self.data[self.note + 16 + 24 * count : self.note + size].split(b"\0")
        # Each is ((start, end, offset), name).
        self.files = list(zip(struct.iter_unpack("<QQQ", places), names))

    def save(self):
        for i, segment in enumerate(self.segments):
            SEGMENT.pack_into(self.data, self.table + SEGMENT.size * i, *segment)
        body = b"".join(struct.pack("<QQQ", *place) for place, _ in self.files)
        body += b"".join(name + b"\0" for _, name in self.files)
        struct.pack_into("<Q", self.data, self.note, len(self.files))
        self.data[self.note + 16 : self.note + 16 + len(body)] = body
        self.path.write_bytes(self.data)


def sort_by_size(path):
    """As kernel.core_sort_vma does."""
    core = Core(path)
    core.segments.sort(key=lambda segment: (segment[0] == PT_LOAD, segment[5]))
    rank = {segment[3]: i for i, segment in enumerate(core.segments)}
    core.files.sort(key=lambda file: rank[file[0][0]])
    core.save()


def drop_first_pages(path, from_notes_too):
    """Older gcore leaves out each file's first segment. Some list only the parts they dump."""
    core = Core(path)
    firsts = {start for (start, _, offset), _ in core.files if offset == 0}
    core.segments = [(PT_NULL, *s[1:]) if s[3] in firsts else s for s in core.segments]
    if from_notes_too:
        dumped = {segment[3] for segment in core.segments if segment[0] == PT_LOAD}
        core.files = [file for file in core.files if file[0][0] in dumped]
    core.save()
