# Everything but main(), so that the unit tests and fuzzers can link it.
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*.cpp */*/*.cpp)
add_library(dirwatch-core STATIC ${sources})
target_compile_definitions(dirwatch-core
  PUBLIC PROGRAM_NAME="${PROJECT_NAME}" PROGRAM_VERSION="${PROJECT_VERSION}"
  # On a 32-bit system, files of 2 GiB and more need this.
  _FILE_OFFSET_BITS=64)
# With -I, "sys/inotify.h" would hide <sys/inotify.h>.
target_compile_options(dirwatch-core
  PUBLIC "SHELL:-iquote \"${CMAKE_CURRENT_SOURCE_DIR}\"" -Wall -Wextra -Wconversion)
target_link_libraries(dirwatch-core
  PUBLIC fmt::fmt-header-only Threads::Threads
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::PCRE2 PkgConfig::SQLITE)
# xxHash is compiled in from its header, so its library is not linked.
target_include_directories(dirwatch-core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
# CMake's -O3 takes much longer to compile, and the program is no faster for it.
target_compile_options(dirwatch-core PUBLIC $<$<CONFIG:Release>:-O2>)
# Most of the time goes to the library code that each unit compiles anew. So with CMAKE_UNITY_BUILD
# there are only four, of about equal cost.
set_target_properties(dirwatch-core PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(layers IN ITEMS deliver "watch|content" "cli|compat|control" "run|state|model|sys")
  set(members ${sources})
  list(FILTER members INCLUDE REGEX "^(${layers})/")
  string(MAKE_C_IDENTIFIER ${layers} group)
  set_source_files_properties(${members} PROPERTIES UNITY_GROUP ${group})
endforeach()

add_executable(dirwatch main.cpp)
target_link_libraries(dirwatch PRIVATE dirwatch-core)
# Loading the C++ runtime would double the start-up time.
target_link_options(dirwatch PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(dirwatch PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The same objects linked again for the .tar.gz. Only this needs static libraries.
add_executable(dirwatch-static EXCLUDE_FROM_ALL
  $<TARGET_OBJECTS:dirwatch> $<TARGET_OBJECTS:dirwatch-core>)
add_dependencies(dirwatch-static dirwatch)
target_link_libraries(dirwatch-static
  PRIVATE -static ${PCRE2_STATIC_LDFLAGS} ${SQLITE_STATIC_LDFLAGS} Threads::Threads)
set_target_properties(dirwatch-static PROPERTIES
  OUTPUT_NAME dirwatch RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static)
