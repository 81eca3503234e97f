#include "ops/detect/box_index.h"

Cells cells_of(const Extent *whole, const Extent *box)
{
    const int end = INDEX_CELLS - 1;
    Cells cells;
    for (int axis = 0; axis < 2; axis++) {
        double scale = INDEX_CELLS / (whole->most[axis] - whole->least[axis]);
        double first = (box->least[axis] - whole->least[axis]) * scale;
        double last = (box->most[axis] - whole->least[axis]) * scale;
        bool ordered = first <= last;
        cells.first[axis] = !ordered || first < 0 ? 0 : first > end ? end : (int)first;
        cells.last[axis] = !ordered || last > end ? end : last < 0 ? 0 : (int)last;
    }
    return cells;
}

void index_add(IndexWord *index, int64_t number, const Cells *cells)
{
    IndexWord *word = &index[number / BOXES_IN_WORD];
    uint64_t bit = (uint64_t)1 << number % BOXES_IN_WORD;
    for (int axis = 0; axis < 2; axis++) {
        for (int cell = cells->first[axis]; cell < INDEX_CELLS; cell++)
            word->begun[axis][cell] |= bit;
        for (int cell = 0; cell <= cells->last[axis]; cell++)
            word->unended[axis][cell] |= bit;
    }
}
