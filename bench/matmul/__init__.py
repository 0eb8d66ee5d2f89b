"""Matrix products beside oneDNN and OpenBLAS."""
