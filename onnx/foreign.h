/* Recognises what people pass by mistake for an ONNX file. */
#ifndef KARAT_ONNX_FOREIGN_H
#define KARAT_ONNX_FOREIGN_H

#include "onnx/wire.h"

/* Words to follow "it is", such as "an HTML page", or NULL. Ask only about bytes that failed to
 * load: a few of the signatures are short enough to occur in a good model. */
const char *foreign_format(Span bytes);

/* Likewise, but only for what a failed download leaves in the place of any file: a Git LFS pointer
 * or a web page. Real data is not mistaken for these. */
const char *foreign_stand_in(Span bytes);

#endif
