/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * As much of the kernel's interface as the fuzzed files use, for one thread.
 * Every file is compiled with this in front, and the headers that it names are empty.
 * So is efa_compat.h, as this poses as the newest kernel.
 */
#ifndef SHIM_H
#define SHIM_H

#include "base.h"
#include "containers.h"
#include "runtime.h"
#include "device.h"
#include "trace.h"
#include "verbs.h"

/* A fuzzer's goals are functions, and have to stay so. */
#undef __always_inline
#define __always_inline inline

#endif /* SHIM_H */
