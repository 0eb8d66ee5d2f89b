# Finds nvcc and cuDNN's headers, and sets `library_folders` to where the system's cuBLASLt and cuDNN may be.

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(nvcc nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(NOT nvcc)
    message(FATAL_ERROR "nvcc was not found. Install the CUDA toolkit, version 13, and put nvcc on PATH.")
  endif()
  set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "")
endif()
# Machine code for Ampere, Ada and Hopper. The driver compiles the PTX for any other card from Turing on.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90-real)
endif()
enable_language(CUDA)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake knows this only from 3.25.2 on
find_package(CUDAToolkit 12.5 REQUIRED)

# Installers build in an environment of their own, so pyproject.toml has them put NVIDIA's wheel there.
find_package(Python QUIET COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import nvidia.cudnn as wheel; print(*wheel.__path__, sep=';', end='')"
                OUTPUT_VARIABLE wheel ERROR_QUIET)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ENV CUDNN_ROOT ${wheel} ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
if(NOT CUDNN_INCLUDE_DIR)
  message(FATAL_ERROR "cuDNN 9 was not found. Run `pip install nvidia-cudnn-cu${CUDAToolkit_VERSION_MAJOR}`, "
                      "or set CUDNN_ROOT to the folder with its lib and include.")
endif()

set(library_folders ${CUDAToolkit_LIBRARY_DIR})
if(DEFINED ENV{CUDNN_ROOT})
  list(PREPEND library_folders $ENV{CUDNN_ROOT}/lib $ENV{CUDNN_ROOT}/lib64)
endif()
