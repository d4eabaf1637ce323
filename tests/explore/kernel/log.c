// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The log, with the kernel's formats for pointers, and the end of a run that has failed. */

#include <arpa/inet.h>
#include <ctype.h>
#include <sanitizer/common_interface_defs.h>
#include <unistd.h>

#include "world/world.h"

bool verbose;
void (*log_tap)(const char *line);

static void format(FILE *out, const char *fmt, va_list *args);

static void format_pointer(FILE *out, const char *kind, void *p)
{
	char text[INET6_ADDRSTRLEN];

	if (kind[0] == 'V')
		format(out, ((struct va_format *)p)->fmt, ((struct va_format *)p)->va);
	else if (kind[0] == 'e')
		fprintf(out, "-%s", strerrorname_np(-PTR_ERR(p)));
	else if (kind[0] == 'I' && kind[1] == '6')
		fputs(inet_ntop(AF_INET6, p, text, sizeof(text)), out);
	else if (kind[0] == 'I' && kind[1] == 'S')
		fputs(inet_ntoa(((struct sockaddr_in *)p)->sin_addr), out);
	else
		fprintf(out, "%p", p);
}

static void format(FILE *out, const char *fmt, va_list *args)
{
	while (*fmt) {
		size_t len = strspn(fmt + 1, "0123456789#-.lzh") + 2;
		char spec[16];

		if (*fmt != '%') {
			fputc(*fmt++, out);
			continue;
		}

		snprintf(spec, sizeof(spec), "%.*s", (int)len, fmt);
		fmt += len;
		if (fmt[-1] != 'p') {
			/* Integers and strings are all passed as one word. */
			fprintf(out, spec, fmt[-1] == '%' ? 0 : va_arg(*args, long));
			continue;
		}

		format_pointer(out, fmt, va_arg(*args, void *));
		while (isalnum(*fmt))
			fmt++;
	}
}

static void print(const char *prefix, const char *fmt, va_list *args, bool show)
{
	char line[512] = "";
	FILE *out = fmemopen(line, sizeof(line) - 1, "w");

	format(out, fmt, args);
	fclose(out);
	line[strcspn(line, "\n")] = 0;
	if (log_tap)
		log_tap(line);
	if (show)
		printf("%4llu.%06llu %-4s %s%s\n", now / SEC, now % SEC / USEC,
		       this_host ? this_host->name : "", prefix, line);
}

void klog(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (verbose || log_tap)
		print("efa_rc: ", fmt, &args, verbose);
	va_end(args);
}

void note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	if (verbose)
		print("", fmt, &args, true);
	va_end(args);
}

void fail(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	print("FAILED: ", fmt, &args, true);
	va_end(args);
	if (verbose)
		__sanitizer_print_stack_trace();
	_exit(EXIT_FAILURE);
}

void shim_discard(int first, ...)
{
}
