# What is installed beside the program and the SDK, and the static program for the packages.
add_executable(memwalk-manual manual/main.cpp)
target_compile_definitions(memwalk-manual PRIVATE MEMWALK_VERSION="${PROJECT_VERSION}")
target_link_libraries(memwalk-manual PRIVATE memwalk_cli)
set_target_properties(memwalk-manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
add_custom_command(OUTPUT memwalk.1 memwalk.bash _memwalk COMMAND memwalk-manual .
                   DEPENDS memwalk-manual)
add_custom_target(manual ALL DEPENDS memwalk.1)

set(made ${CMAKE_CURRENT_BINARY_DIR})
install(FILES ${made}/memwalk.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${made}/memwalk.bash RENAME memwalk
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${made}/_memwalk DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(DIRECTORY prometheus systemd DESTINATION ${CMAKE_INSTALL_DATADIR}/memwalk OPTIONAL)
install(DIRECTORY ../docs TYPE DOC)
install(FILES ../README.md ../LICENSE TYPE DOC)

# The same objects as the ordinary program's, linked with archives alone.
get_property(layers GLOBAL PROPERTY MEMWALK_LAYERS)
list(REVERSE layers)
add_executable(memwalk-static EXCLUDE_FROM_ALL ../src/cli/main.cpp static/fmt.cpp
               static/no_loading.cpp)
add_dependencies(memwalk-static ${layers})
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>")
target_include_directories(memwalk-static PRIVATE $<TARGET_PROPERTY:memwalk_cli,INCLUDE_DIRECTORIES>)
target_link_libraries(memwalk-static PRIVATE ${layers} ${MEMWALK_LIBIBERTY} -ldw -lelf -lseccomp
                      -lzstd -llzma -llz4 -lbz2 -lz -lncursesw -ltinfo)
target_link_options(memwalk-static PRIVATE -static-pie -s LINKER:--wrap=dlopen,--wrap=dlerror)
set_target_properties(memwalk-static PROPERTIES LINK_DEPENDS "${layers}")
set_source_files_properties(static/fmt.cpp PROPERTIES COMPILE_OPTIONS -fkeep-inline-functions)
