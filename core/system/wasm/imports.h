/* All that the module asks of the program that embeds it: see api/javascript/karat.js. */
#ifndef KARAT_CORE_SYSTEM_WASM_IMPORTS_H
#define KARAT_CORE_SYSTEM_WASM_IMPORTS_H

#define IMPORTED(name) __attribute__((import_module("karat"), import_name(name)))

IMPORTED("seconds") double embedder_seconds(void); /* monotonic */

/* The size of a file that the embedder offers, or -1. */
IMPORTED("file_size") double embedder_file_size(const char *path);
IMPORTED("read_file") void embedder_read_file(const char *path, void *whole);

#endif
