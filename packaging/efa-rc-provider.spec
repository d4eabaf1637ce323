# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# "make rpm PROVIDER=y" builds it, and gives the version and the release of rdma-core.

%global debug_package %{nil}

Name:		efa-rc-provider
Version:	%{efa_rc_version}
Release:	1
Summary:	RDMA programs on the Elastic Fabric Adapter
License:	GPL-2.0-only OR BSD-2-Clause
Requires:	libibverbs >= %{rdma_core}
Requires:	libibverbs < %[%{rdma_core} + 1]

%description
The libibverbs provider with which programs that were written for InfiniBand
use the reliable connections of efa_rc.

%install
make install-provider DESTDIR=%{buildroot}
find %{buildroot} -type f -printf '/%%P\n' > provider.files

%files -f provider.files
