# For cross-compiling the module: a Windows Python in SAMPAN_WINDOWS_PYTHON, which FindPython cannot run and so rejects.
# Python_EXECUTABLE is one of the same version for this machine.
set(Python_INTERPRETER_ID Python)
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sys; print(*sys.version_info[:2], sep='.', end='')"
                OUTPUT_VARIABLE Python_VERSION)
set(Python_INCLUDE_DIRS ${SAMPAN_WINDOWS_PYTHON}/include)
function(windows_python_library target version)
  string(REPLACE "." "" digits ${version})
  add_library(Python::${target} INTERFACE IMPORTED)
  target_include_directories(Python::${target} INTERFACE ${Python_INCLUDE_DIRS})
  target_compile_definitions(Python::${target} INTERFACE MS_WIN64)
  target_link_libraries(Python::${target} INTERFACE ${SAMPAN_WINDOWS_PYTHON}/libs/python${digits}.lib)
endfunction()
windows_python_library(Module ${Python_VERSION})
windows_python_library(SABIModule 3)
add_executable(Python::Interpreter IMPORTED)

# nanobind would ask this machine's Python for the module's suffixes.
string(REPLACE "." "" digits ${Python_VERSION})
set(NB_SUFFIX .cp${digits}-win_amd64.pyd)
set(NB_SUFFIX_S .pyd)
