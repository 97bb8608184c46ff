# The fuzzers' bodies need no libFuzzer, so the unit tests can replay their old finds.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
add_library(fuzzers OBJECT ${sources})
target_link_libraries(fuzzers PUBLIC memwalk_cli)

if(MEMWALK_FUZZ)
  # Tracing the fuzzers themselves, or the hottest loop, would only slow the search.
  target_compile_options(fuzzers PRIVATE -fno-sanitize=fuzzer-no-link)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/src/base/range_lookup.cpp
                              TARGET_DIRECTORY memwalk_base
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzzers)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  set_target_properties(fuzzers PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(fuzzers PRIVATE -O0 -g0)
endif()
