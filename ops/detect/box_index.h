/* Finds, among many boxes, the few that can overlap another.
 *
 * Each axis is cut into cells. For each cell there are two sets of boxes, held as bits: those that
 * begin no later, and those that end no earlier. Boxes that overlap one are in four of these sets,
 * so four words of bits dispose of 64 boxes at a time. */
#ifndef KARAT_OPS_DETECT_BOX_INDEX_H
#define KARAT_OPS_DETECT_BOX_INDEX_H

#include "core/memory.h"

enum { INDEX_CELLS = 64, BOXES_IN_WORD = 64 };

typedef struct {
    double least[2], most[2]; /* along each axis */
} Extent;

/* The first and the last cell that a box touches, along each axis. */
typedef struct {
    int first[2], last[2];
} Cells;

/* The sets of 64 boxes. It starts zeroed. */
typedef struct {
    uint64_t begun[2][INDEX_CELLS], unended[2][INDEX_CELLS];
} IndexWord;

/* `whole` need not contain the box. One with a NaN touches all cells. */
Cells cells_of(const Extent *whole, const Extent *box);

void index_add(IndexWord *index, int64_t number, const Cells *cells);

/* A bit for each box of the word that shares a cell with this one. */
static inline uint64_t index_near(const IndexWord *word, const Cells *cells)
{
    return word->begun[0][cells->last[0]] & word->unended[0][cells->first[0]] &
           word->begun[1][cells->last[1]] & word->unended[1][cells->first[1]];
}

#endif
