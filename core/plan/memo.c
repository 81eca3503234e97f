/* The constants that a session's plans have folded or packed. The last plan is still there when the
 * next is made, so the next takes over whatever the new sizes have not changed. Packed weights that
 * no size can change are kept by the model: see weight_cache.h. */
#include "core/plan/internal.h"

/* The two lowest bits of an identity are flags. */
static MemoEntry **bucket_of(const Memo *memo, uint64_t key)
{
    return &memo->buckets[(key >> 2) & (memo->capacity - 1)];
}

static Status hold(Plan *plan, MemoEntry *entry)
{
    if (entry->last_holder == plan->serial)
        return STATUS_OK;
    MemoEntry **held;
    TRY_ALLOCATE(held,
                 pool_grow(&plan->pool, plan->held, (size_t)plan->held_count, sizeof(MemoEntry *)));
    held[plan->held_count++] = entry;
    plan->held = held;
    entry->holders++;
    entry->last_holder = plan->serial;
    return STATUS_OK;
}

Status memo_find(Plan *plan, uint64_t key, const Tensor **tensor)
{
    const Memo *memo = &plan->runtime->plans->memo;
    MemoEntry *entry = memo->count > 0 ? *bucket_of(memo, key) : NULL;
    while (entry && entry->key != key)
        entry = entry->next;
    *tensor = entry ? &entry->tensor : NULL;
    return entry ? hold(plan, entry) : STATUS_OK;
}

static void link_entry(Memo *memo, MemoEntry *entry)
{
    MemoEntry **bucket = bucket_of(memo, entry->key);
    entry->next = *bucket;
    *bucket = entry;
}

static Status make_room(Memo *memo)
{
    enum { FIRST_CAPACITY = 16 };
    if (memo->count < memo->capacity)
        return STATUS_OK;
    Memo larger = {.capacity = memo->capacity ? 2 * memo->capacity : FIRST_CAPACITY,
                   .count = memo->count};
    TRY_ALLOCATE(larger.buckets, memory_allocate_zeroed(larger.capacity, sizeof(MemoEntry *)));
    for (size_t i = 0; i < memo->capacity; i++)
        for (MemoEntry *entry = memo->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(&larger, entry);
        }
    memory_free(memo->buckets);
    *memo = larger;
    return STATUS_OK;
}

Status memo_add(Plan *plan, uint64_t key, Tensor *tensor, const Tensor **kept)
{
    Memo *memo = &plan->runtime->plans->memo;
    MemoEntry *entry = make_room(memo) == STATUS_OK ? memory_allocate(1, sizeof *entry) : NULL;
    if (entry)
        *entry = (MemoEntry){.key = key, .tensor = *tensor};
    if (!entry || hold(plan, entry) != STATUS_OK) {
        memory_free(entry);
        tensor_release(tensor);
        return STATUS_NO_MEMORY;
    }
    link_entry(memo, entry);
    memo->count++;
    plan->bytes += identity_lasts(key) ? 0 : tensor_bytes(tensor);
    *kept = &entry->tensor;
    return STATUS_OK;
}

void memo_release(Plan *plan)
{
    Memo *memo = &plan->runtime->plans->memo;
    for (int i = 0; i < plan->held_count; i++) {
        MemoEntry *entry = plan->held[i], **link = bucket_of(memo, entry->key);
        if (--entry->holders > 0)
            continue;
        while (*link != entry)
            link = &(*link)->next;
        *link = entry->next;
        memo->count--;
        tensor_release(&entry->tensor);
        memory_free(entry);
    }
}
