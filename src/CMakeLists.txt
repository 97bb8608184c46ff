# A MEMWALK_HOT function inlines all that it can see, so in a batch it would swallow the cold paths
# of its neighbours too. Under a sanitizer the mark is empty.
function(memwalk_compile_hot_files_alone)
  foreach(source IN LISTS ARGN)
    file(STRINGS ${source} marks REGEX MEMWALK_HOT)
    if(marks AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()

# The files of a folder are compiled as one, so an edit rebuilds that folder alone. A verb's options
# and writers are a batch apart from its question, so that libmemwalk links none of them.
function(memwalk_batch_by_folder)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME batch)
    if(source MATCHES "/questions/.*_(verbs?|text|page|output|writer)\\.cpp$")
      string(APPEND batch _output)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()

# One library a folder. A folder may include only what its USES list leads to:
# `./dev lint` checks the includes against these lines.
function(memwalk_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;NEEDS")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM layer_USES PREPEND memwalk_)
  add_library(memwalk_${name} STATIC ${sources})
  target_include_directories(memwalk_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                             ${PROJECT_SOURCE_DIR}/runtime)
  target_link_libraries(memwalk_${name} PUBLIC ${layer_USES} ${layer_NEEDS})
  set_target_properties(memwalk_${name} PROPERTIES UNITY_BUILD ${MEMWALK_UNITY}
                                                   UNITY_BUILD_MODE GROUP)
  memwalk_batch_by_folder(${sources})
  memwalk_compile_hot_files_alone(${sources})
  set_property(GLOBAL APPEND PROPERTY MEMWALK_LAYERS memwalk_${name})
endfunction()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers $<$<BOOL:${MEMWALK_WERROR}>:-Werror>
                    $<$<BOOL:${MEMWALK_UNITY}>:-Wno-subobject-linkage>)

memwalk_layer(base NEEDS fmt::fmt Threads::Threads)
memwalk_layer(target USES base NEEDS PkgConfig::elf PkgConfig::compression)
memwalk_layer(launch USES target NEEDS PkgConfig::seccomp)
memwalk_layer(jit USES target NEEDS absl::btree)
memwalk_layer(debuginfo USES jit NEEDS PkgConfig::dw ${MEMWALK_LIBIBERTY})
memwalk_layer(heap USES debuginfo)
memwalk_layer(recording USES heap)
memwalk_layer(allocators USES heap NEEDS ${CMAKE_DL_LIBS})
memwalk_layer(languages USES heap NEEDS Boost::headers)
memwalk_layer(graph USES heap)
memwalk_layer(space USES heap)
memwalk_layer(report USES base NEEDS nlohmann_json::nlohmann_json PkgConfig::compression)
memwalk_layer(analysis USES allocators languages graph space recording launch report)
memwalk_layer(verb USES analysis)
memwalk_layer(questions USES verb)
memwalk_layer(serve USES questions NEEDS Boost::headers)
memwalk_layer(explore USES questions NEEDS PkgConfig::ncurses)
memwalk_layer(cli USES serve explore NEEDS CLI11::CLI11)
memwalk_layer(api USES questions)

target_include_directories(memwalk_heap PUBLIC ${PROJECT_SOURCE_DIR}/include)

# The preloaded library and the JIT agents are carried inside the program.
add_dependencies(memwalk_launch memwalk_preload memwalk_agents)
set_source_files_properties(launch/preload.cpp launch/jit_agents.cpp PROPERTIES
                            OBJECT_DEPENDS "${MEMWALK_PRELOADS};${MEMWALK_AGENTS}"
                            COMPILE_DEFINITIONS MEMWALK_RUNTIME="${PROJECT_BINARY_DIR}/runtime")

# So are the HTML report's script and style.
file(GLOB page_sources CONFIGURE_DEPENDS report/html/*.js report/html/*.css)
set_source_files_properties(report/html/html_writer.cpp PROPERTIES OBJECT_DEPENDS "${page_sources}"
                            COMPILE_DEFINITIONS MEMWALK_PAGE_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/report/html")

# The types against which `./dev lint` checks that script. The tool needs headers only.
add_executable(print_page_types EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tools/page_types.cpp)
target_include_directories(print_page_types PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(print_page_types PRIVATE nlohmann_json::nlohmann_json)
add_custom_target(page_types COMMAND print_page_types >${PROJECT_BINARY_DIR}/page.d.ts)

target_compile_definitions(memwalk_cli PRIVATE MEMWALK_VERSION="${PROJECT_VERSION}")
add_executable(memwalk cli/main.cpp)
target_link_libraries(memwalk PRIVATE memwalk_cli)
set_target_properties(memwalk PROPERTIES EXPORT_NAME program)
install(TARGETS memwalk EXPORT memwalk)

add_library(libmemwalk SHARED $<TARGET_OBJECTS:memwalk_api>)
target_link_libraries(libmemwalk PRIVATE memwalk_questions)
# Lazy binding would spill the caller's dead registers on the stack that it asks to have scanned.
target_link_options(libmemwalk PRIVATE LINKER:--as-needed,-z,now)
memwalk_install_library(libmemwalk NAME memwalk ALIAS memwalk
                        DESCRIPTION "Walk the heap of a process or a core file, and find its leaks")
