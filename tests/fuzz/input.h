/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An input is a program: a few settings, and then steps until it runs out. From then
 * on it reads as zeros, and zero always picks what a sound peer or adapter would do.
 */
#ifndef INPUT_H
#define INPUT_H

/* libFuzzer's own header is C++. */
size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);

/* Each fuzzer defines this. It leaves nothing allocated. */
void fuzz_one(void);

bool input_left(void);
void take_bytes(void *to, size_t size);
/* An integer of 1 to 8 bytes. */
u64 take(size_t size);
/* 0 to @count - 1. */
u32 take_below(u32 count);
/* True once in @count times, of at most 256. */
bool one_in(u32 count);
/* @sound, or once in @count times a value near it, at an edge, or anywhere. */
u64 bend(u64 sound, u32 count);
/* Now and then, bend a few of the integers that may lie in @bytes. */
void bend_bytes(void *bytes, size_t size, u32 count);

#define take_from(...) ({						\
	const u64 choices_[] = { __VA_ARGS__ };				\
	choices_[take_below(ARRAY_SIZE(choices_))];			\
})

#endif /* INPUT_H */
