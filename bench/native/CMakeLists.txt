# What `python -m bench interfaces` times in C and C++.
add_executable(native_bench EXCLUDE_FROM_ALL main.cpp)
sampan_target(native_bench)
target_link_libraries(native_bench PRIVATE sampan sampan::c)
