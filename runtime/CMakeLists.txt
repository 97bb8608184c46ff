# What lives inside a target. It takes none of our flags: no sanitizer, and no libc to link against.
file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.c)
file(GLOB preload_headers CONFIGURE_DEPENDS preload/*.h)
file(GLOB leak_check_sources CONFIGURE_DEPENDS leak_check/*.c)
file(GLOB leak_check_headers CONFIGURE_DEPENDS leak_check/*.h)
file(GLOB layouts CONFIGURE_DEPENDS layout/*.h)
set(flags -x c -std=gnu11 -O2 -s -shared -fPIC -ffreestanding -nostdlib -fvisibility=hidden
          -fno-stack-protector -fasynchronous-unwind-tables -I${CMAKE_CURRENT_SOURCE_DIR}
          -Wall -Wextra $<$<BOOL:${MEMWALK_WERROR}>:-Werror>)

# The recorder's hot path is inlined across files. Binding at once keeps the loader out of it.
# A vector load of words that were just stored one by one would stall.
set(preload_flags ${flags} -flto -flto-partition=one -fno-tree-vectorize -fno-tree-slp-vectorize -fno-strict-aliasing
                  -U_FORTIFY_SOURCE -Wl,-z,now,-Bsymbolic)
foreach(bits 32 64)
  set(library ${CMAKE_CURRENT_BINARY_DIR}/preload${bits}.so)
  # A leak check loads a library with more in it, so that no other verb exports those functions.
  set(checking ${CMAKE_CURRENT_BINARY_DIR}/leak_check${bits}.so)
  # An empty library of libc's name makes us start after it, and need no version of any symbol.
  set(libc ${CMAKE_CURRENT_BINARY_DIR}/libc${bits}.so)
  add_custom_command(
    OUTPUT ${library} ${checking}
    COMMAND ${CMAKE_C_COMPILER} -m${bits} ${flags} /dev/null -Wl,-soname,libc.so.6 -o ${libc}
    COMMAND ${CMAKE_C_COMPILER} -m${bits} ${preload_flags} ${preload_sources}
            -Wl,--no-as-needed,${libc} -o ${library}
    COMMAND ${CMAKE_C_COMPILER} -m${bits} ${preload_flags} -DMEMWALK_LEAK_CHECK ${preload_sources}
            ${leak_check_sources} -Wl,--no-as-needed,${libc} -o ${checking}
    DEPENDS ${preload_sources} ${preload_headers} ${leak_check_sources} ${leak_check_headers}
            ${layouts}
    BYPRODUCTS ${libc}
    COMMAND_EXPAND_LISTS)
  list(APPEND libraries ${library} ${checking})
endforeach()

add_custom_target(memwalk_preload DEPENDS ${libraries})
set(MEMWALK_PRELOADS ${libraries} PARENT_SCOPE)

# The agents that JIT runtimes load. Their symbols have no versions, so that any glibc will do, and
# are bound at once, so that a runtime which lacks one declines the agent and does not die later.
set(agent_flags ${flags} -U_FORTIFY_SOURCE -Wno-unused-parameter -Wl,-z,now)
file(GLOB agent_headers CONFIGURE_DEPENDS jit/*.h annotate/jit_writer.h)
set(writer ${CMAKE_CURRENT_SOURCE_DIR}/annotate/jit_writer.c)
foreach(runtime mono jvm node luajit)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/jit/${runtime}.c)
  set(agent ${CMAKE_CURRENT_BINARY_DIR}/${runtime}.so)
  add_custom_command(
    OUTPUT ${agent}
    COMMAND ${CMAKE_C_COMPILER} ${agent_flags} ${source} ${writer} -o ${agent}
    DEPENDS ${source} ${writer} ${agent_headers} ${layouts}
    COMMAND_EXPAND_LISTS)
  list(APPEND agents ${agent})
endforeach()
foreach(script node.cjs luajit.lua)
  configure_file(jit/${script} ${script} COPYONLY)
  list(APPEND agents ${CMAKE_CURRENT_BINARY_DIR}/${script})
endforeach()

add_custom_target(memwalk_agents DEPENDS ${agents})
set(MEMWALK_AGENTS ${agents} PARENT_SCOPE)
