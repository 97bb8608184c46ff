# Sets `options` from the test_ variables of its caller.
macro(_memwalk_leak_options)
  if(NOT DEFINED test_FAIL_ON)
    set(test_FAIL_ON definite)
  endif()
  list(JOIN test_FAIL_ON "," kinds)
  set(options --quiet --fail-on ${kinds})
  foreach(file IN LISTS test_SUPPRESSIONS)
    get_filename_component(file "${file}" ABSOLUTE)
    list(APPEND options --suppressions "${file}")
  endforeach()
  if(DEFINED test_CHILDREN)
    list(APPEND options --children ${test_CHILDREN})
  endif()
  list(APPEND options ${test_OPTIONS})
endmacro()

# memwalk_add_test(NAME name COMMAND program [argument...] [WORKING_DIRECTORY folder]
#                  [SUPPRESSIONS file...] [FAIL_ON kind...] [CHILDREN report|fail|ignore]
#                  [OPTIONS option...])
#
# As add_test, but the test also fails if the program leaks, and then prints the stacks.
function(memwalk_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;WORKING_DIRECTORY;CHILDREN"
                        "COMMAND;SUPPRESSIONS;FAIL_ON;OPTIONS")
  if(NOT DEFINED test_NAME OR NOT DEFINED test_COMMAND OR DEFINED test_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Write memwalk_add_test(NAME name COMMAND program [argument...]).")
  endif()

  _memwalk_leak_options()
  if(NOT DEFINED test_WORKING_DIRECTORY)
    set(test_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  list(GET test_COMMAND 0 program)
  if(TARGET "${program}")
    set(program "$<TARGET_FILE:${program}>")
  endif()
  # Bracketed, as a list would lose an argument that is empty or has a semicolon.
  set(arguments "")
  list(LENGTH test_COMMAND count)
  set(position 1)
  while(position LESS count)
    list(GET test_COMMAND ${position} argument)
    string(APPEND arguments " [==[${argument}]==]")
    math(EXPR position "${position} + 1")
  endwhile()
  cmake_language(EVAL CODE "
    add_test(NAME \"\${test_NAME}\" WORKING_DIRECTORY \"\${test_WORKING_DIRECTORY}\"
             COMMAND memwalk::program leaks \${options} --
                     \"\${program}\" ${arguments})")
endfunction()

# memwalk_discover_tests(target [SUPPRESSIONS file...] [FAIL_ON kind...]
#                        [CHILDREN report|fail|ignore] [OPTIONS option...] [argument...])
#
# As gtest_discover_tests, which gets the other arguments, but each test also fails if it leaks.
function(memwalk_discover_tests target)
  set(passed_on EXTRA_ARGS WORKING_DIRECTORY TEST_PREFIX TEST_SUFFIX TEST_FILTER NO_PRETTY_TYPES
                NO_PRETTY_VALUES PROPERTIES TEST_LIST DISCOVERY_TIMEOUT XML_OUTPUT_DIR
                DISCOVERY_MODE DISCOVERY_EXTRA_ARGS)
  cmake_parse_arguments(PARSE_ARGV 1 test "" CHILDREN "SUPPRESSIONS;FAIL_ON;OPTIONS;${passed_on}")
  set(arguments ${test_UNPARSED_ARGUMENTS})
  foreach(keyword IN LISTS passed_on)
    if(DEFINED test_${keyword} OR keyword IN_LIST test_KEYWORDS_MISSING_VALUES)
      list(APPEND arguments ${keyword} ${test_${keyword}})
    endif()
  endforeach()

  # The tests are listed by way of the same launcher, and a leak must not fail the build.
  _memwalk_leak_options()
  list(TRANSFORM options REPLACE "'" "'\\\\''")
  list(JOIN options "' '" words)
  set(launcher "${CMAKE_CURRENT_BINARY_DIR}/${target}_memwalk.sh")
  file(GENERATE OUTPUT "${launcher}" CONTENT
       "case \" $* \" in *' --gtest_list_tests '*) exec \"$@\" ;; esac
exec '$<TARGET_FILE:memwalk::program>' leaks '${words}' -- \"$@\"
")

  include(GoogleTest)
  set(property CROSSCOMPILING_EMULATOR)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.29)
    set(property TEST_LAUNCHER)
  endif()
  get_property(before TARGET ${target} PROPERTY ${property})
  set_property(TARGET ${target} PROPERTY ${property} /bin/sh "${launcher}")
  gtest_discover_tests(${target} ${arguments})
  set_property(TARGET ${target} PROPERTY ${property} ${before})
endfunction()
