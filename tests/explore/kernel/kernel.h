/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The kernel's interface, as far as efa_rc uses it. Every file is compiled with
 * this in front, and the headers that the driver names are empty.
 */
#ifndef KERNEL_H
#define KERNEL_H

#include "../../fuzz/shim/base.h"
#include "../../fuzz/shim/trace.h"
#include "../world/event.h"

#include "basics.h"
#include "containers.h"
#include "sync.h"
#include "deferred.h"
#include "memory.h"
#include "net.h"
#include "verbs.h"
#include "uverbs.h"
#include "device.h"
#include "iwcm.h"

#endif /* KERNEL_H */
