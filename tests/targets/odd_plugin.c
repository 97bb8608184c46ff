// A plug-in for any process: it takes a page of the stack's mapping for a heap. -D makes it wrong.
#include <memwalk/allocator.h>
#include <string.h>

#ifndef NAME
#define NAME "odd"
#endif
#ifndef VERSION
#define VERSION MEMWALK_SDK_VERSION
#endif
#ifndef WALK
#define WALK walk
#endif
#ifndef FLAGS
#define FLAGS 0
#endif

static int locate(const memwalk_reader* reader, void* state) {
  for (size_t i = 0; i < reader->mapping_count; ++i) {
    if (strcmp(reader->mappings[i].name, "[stack]") != 0) continue;
    *(uint64_t*)state = reader->mappings[i].address;
    return 1;
  }
  return 0;
}

static void walk(const memwalk_reader* reader, const void* state, memwalk_sink* sink) {
  const uint64_t page = *(const uint64_t*)state;
  char byte = 1;
  if (reader->read(reader, 0, &byte, 1) == 0 || byte != 0 ||
      reader->read(reader, page, &byte, 1) != 0) {
    sink->damage(sink, page, "the reader is wrong");
  }
  sink->zone(sink, "two\nlines\033[31m\xff");
  sink->region(sink, page, 1024, MEMWALK_REGION_COLLECTED);
  sink->blocks(sink, page + 3, 5, 10);
  sink->region(sink, page + 1024, 1024, MEMWALK_REGION_ROOT);
  sink->blocks(sink, page + 1024, 100, 2);
#ifdef NAMESAKES
  sink->zone(sink, "arena");
  sink->region(sink, page + 2048, 1024, 0);
  sink->blocks(sink, page + 2048, 16, 3);
  sink->zone(sink, "arena");
  sink->region(sink, page + 3072, 1024, 0);
  sink->blocks(sink, page + 3072, 16, 4);
#else
  sink->bookkeeping(sink, page + 2048, 2048);
#endif
}

const memwalk_allocator* memwalk_plugin(void) {
  static const memwalk_allocator allocator = {sizeof allocator, VERSION, FLAGS, NAME,
                                              sizeof(uint64_t), locate,  NULL,  WALK};
  return &allocator;
}
