# nlohmann-json, from the system or from the PyPI package, which has the headers but no CMake files.
find_package(nlohmann_json 3.9 CONFIG QUIET)
if(NOT nlohmann_json_FOUND)
  find_package(Python COMPONENTS Interpreter QUIET)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "import nlohmann_json; print(nlohmann_json.__path__[0])"
                  OUTPUT_VARIABLE json_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT EXISTS "${json_package}/include/nlohmann/json.hpp")
    message(FATAL_ERROR "Sampan needs nlohmann-json: apt install nlohmann-json3-dev, or pip install nlohmann-json")
  endif()
  add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
  target_include_directories(nlohmann_json::nlohmann_json INTERFACE "${json_package}/include")
endif()
