find_package(doctest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(unit-support OBJECT
  unit/fake_disk.cpp unit/fake_kernel.cpp unit/rig.cpp unit/scenario.cpp
  unit/fake_system.cpp unit/delivery_rig.cpp unit/delivery_oracle.cpp unit/delivery_scenario.cpp
  unit/hostile_writer.cpp)
target_link_libraries(unit-support PUBLIC dirwatch-core)

file(GLOB unit_files CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(unit-tests unit/main.cpp ${unit_files})
target_link_libraries(unit-tests PRIVATE unit-support doctest::doctest nlohmann_json::nlohmann_json)
# Optimising doctest's macros takes far longer than running them.
target_compile_options(unit-tests PRIVATE -O0)
set_target_properties(unit-support unit-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

foreach(file IN LISTS unit_files)
  get_filename_component(name ${file} NAME_WE)
  string(REGEX REPLACE "_test$" "" topic ${name})
  add_test(NAME unit.${topic} COMMAND unit-tests --source-file=*/${name}.cpp)
  set_tests_properties(unit.${topic} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

file(GLOB cli_files CONFIGURE_DEPENDS cli/test_*.py)
foreach(file IN LISTS cli_files)
  get_filename_component(name ${file} NAME_WE)
  string(REGEX REPLACE "^test_" "" topic ${name})
  add_test(NAME cli.${topic}
    COMMAND ${CMAKE_COMMAND} -E env DIRWATCH=$<TARGET_FILE:dirwatch>
            ${Python3_EXECUTABLE} -B -m unittest --verbose ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli)
  set_tests_properties(cli.${topic} PROPERTIES TIMEOUT 600)
endforeach()
