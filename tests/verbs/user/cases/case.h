/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef CASE_H
#define CASE_H

#include "raw.h"

/* A service level. */
#define LOW_LATENCY 8

void add_case(const char *file, const char *name, CMUnitTestFunction function);

/* Defines a case. It gets a context of its own, as @raw. */
#define CASE(name)								\
	static void name(struct raw *raw);					\
	static void run_##name(void **state)					\
	{									\
		name(*state);							\
	}									\
	static void __attribute__((constructor)) add_##name(void)		\
	{									\
		add_case(__FILE__, #name, run_##name);				\
	}									\
	static void name(struct raw *raw)

/* Destroys what the command creates. */
void expect_result(struct command *command, int expected, const char *change);

/* Executes a copy of @valid, named c in the expressions that follow, after they change it. */
#define EXPECT(expected, valid, ...)						\
	do {									\
		struct command c = (valid);					\
										\
		(void)(__VA_ARGS__);						\
		expect_result(&c, expected, #__VA_ARGS__);			\
	} while (0)

/* What a command that needs @feature gives. */
static inline int if_supported(const char *feature)
{
	return adapter_has(feature) ? 0 : EOPNOTSUPP;
}

#endif
