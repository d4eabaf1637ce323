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
%{!?with_rc_only:It also replaces the kernel's efa driver.}

%install
make install-files DESTDIR=%{buildroot} %{?with_rc_only:EFA_RC_ONLY=y}

# After an upgrade's old package has gone, and has restored the stock driver.
%posttrans
/usr/src/efa-rc-%{version}/packaging/install-modules %{version}

%preun
dkms remove efa-rc/%{version} --all || :

%files
/usr/lib/systemd/system/efa-rc@.service
/usr/lib/systemd/system/efa-rc-exports.service
/usr/sbin/efa-rc
/usr/share/efa-rc
/usr/share/dkms/modules_to_force_install/efa-rc
/usr/src/efa-rc-%{version}
%doc /usr/share/doc/efa-rc
%doc /usr/share/man/man8/efa-rc.8*
