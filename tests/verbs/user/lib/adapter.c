// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The guest's first adapter, as sysfs shows it. */
#include <arpa/inet.h>
#include <stdio.h>

#include "base.h"

struct ibv_device *adapter(void)
{
	static struct ibv_device **devices;

	if (!devices)
		devices = ibv_get_device_list(NULL);
	assert_non_null(devices);
	assert_non_null(devices[0]);
	return devices[0];
}

static void read_attribute(const char *directory, const char *name, char *text, int size)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s/%s", adapter()->ibdev_path, directory, name);
	file = fopen(path, "r");
	assert_non_null(file);
	assert_non_null(fgets(text, size, file));
	text[strcspn(text, "\n")] = '\0';
	fclose(file);
}

union ibv_gid adapter_gid(void)
{
	char text[INET6_ADDRSTRLEN];
	union ibv_gid gid;

	read_attribute("ports/1/gids", "0", text, sizeof(text));
	assert_true(inet_pton(AF_INET6, text, &gid));
	return gid;
}

uint64_t adapter_counter(const char *name)
{
	char text[32];

	read_attribute("hw_counters", name, text, sizeof(text));
	return strtoull(text, NULL, 10);
}

bool adapter_has(const char *feature)
{
	const char *features = getenv("EFA_FEATURES");

	assert_non_null(features);
	return strstr(features, feature);
}
