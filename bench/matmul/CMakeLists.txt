# The matmul benchmark, against the oneDNN and OpenBLAS under SAMPAN_BENCH_PEERS.
add_executable(matmul_bench EXCLUDE_FROM_ALL main.cpp engines.cpp)
sampan_target(matmul_bench)
target_include_directories(matmul_bench SYSTEM PRIVATE ${SAMPAN_BENCH_PEERS}/include)
target_link_directories(matmul_bench PRIVATE ${SAMPAN_BENCH_PEERS}/lib)
target_link_libraries(matmul_bench PRIVATE sampan dnnl openblas)
