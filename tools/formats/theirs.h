/* Reads the tensors that another runtime has written. */
#ifndef KARAT_TOOLS_FORMATS_THEIRS_H
#define KARAT_TOOLS_FORMATS_THEIRS_H

#include <jansson.h>
#include <karat.h>

#include "tools/formats/file.h"

typedef struct {
    char *name;
    karat_tensor *tensor;
    bool raw;   /* `tensor` is the bytes of a file, whose type and shape the model must tell */
    int digits; /* that it kept as text; 0 if it is binary */
} Dumped;

/* Set the choices, leave the rest zero, and call release_dump whatever happens. */
typedef struct {
    const char *runner; /* Polygraphy's: the start of its name, or NULL */
    int iteration;      /* Polygraphy's, or the number of a test_data_set folder */

    size_t run_count; /* how many of those it has; 0 if it is not of that kind */
    Dumped *items;
    size_t count;
} TheirDump;

/* Adds the tensors of [NAME=]FILE or of a folder. One with no name takes its file's. */
bool read_dump(const char *argument, TheirDump *dump);
void release_dump(TheirDump *dump);

/* By its name alone. */
bool is_polygraphy_dump(const char *path);

bool hand_over_dump(const TheirDump *dump, karat_diff *diff);

/* ---- For the readers */

Dumped *add_dumped(TheirDump *dump, const char *name, karat_tensor *tensor); /* takes the tensor */

/* polygraphy.c: the files of --save-outputs and --save-inputs. */
bool read_polygraphy(json_t *document, TheirDump *dump);

/* trtexec.c: the file of --exportOutput. It is JSON once its bare nan and inf are quoted, and the
 * sentence about a shape that depends on data is dropped. */
Bytes quote_bare_numbers(Bytes bytes);
bool read_trtexec(json_t *document, TheirDump *dump);

/* Takes ".output.1.3.224.224.fp32" off the stem of a file from --dumpRawBindingsToFile. */
void strip_binding_suffix(char *stem);

#endif
