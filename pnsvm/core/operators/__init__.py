"""Matrix operators for data in memory, in a memory map, on Dask workers or on a device."""
