# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# "make rpm" builds it, and gives the version.

%bcond_with rc_only

Name:		efa-rc%{?with_rc_only:-only}-dkms
Version:	%{efa_rc_version}
Release:	1
Summary:	Kernel storage protocols on the Elastic Fabric Adapter
License:	GPL-2.0-only OR BSD-2-Clause
BuildArch:	noarch
Requires:	dkms gcc make iproute kmod python3 >= 3.9
Conflicts:	efa-rc%{!?with_rc_only:-only}-dkms

%description
Reliable connected RDMA queue pairs over Amazon's Elastic Fabric Adapter, for
NVMe over Fabrics, iSER and NFS/RDMA.
%{?with_rc_only:The host keeps its efa driver, which must have kernel verbs.}
%{!?with_rc_only:It also has an efa driver, for a host whose own has no kernel verbs.}

%install
make install-files DESTDIR=%{buildroot} %{?with_rc_only:EFA_RC_ONLY=y}

%posttrans
/usr/share/efa-rc/source/packaging/modules install

# In an upgrade, the old modules stay until the new ones have been built.
%preun
[ "$1" != 0 ] || /usr/share/efa-rc/source/packaging/modules remove

%files
/usr/lib/systemd/system/efa-rc*.service
/usr/sbin/efa-rc
/usr/share/bash-completion/completions/efa-rc
/usr/share/efa-rc
%doc /usr/share/doc/efa-rc
%doc /usr/share/man/man8/efa-rc.8*
