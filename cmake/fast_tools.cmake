# Uses ccache and the mold linker if they are installed. A build works without either.
include(CheckLinkerFlag)

find_program(MEMWALK_CCACHE ccache DOC "The compiler cache, or OFF")
if(MEMWALK_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With these settings, checkouts in different folders share what they have compiled.
  set(launcher env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${MEMWALK_CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${launcher})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher})
endif()

check_linker_flag(CXX -fuse-ld=mold MEMWALK_MOLD)
if(MEMWALK_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
