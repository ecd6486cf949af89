#cloud-config
# Turns a bare Debian 12 or Ubuntu 24.04 machine into workers with a resolver of their own.
# Fill in the two URLs, and the repository that you cloned Trawl from.

write_files:
  - path: /etc/trawl.env
    permissions: "0600"
    content: |
      TRAWL_MONGO_URL=mongodb://trawl:PASSWORD@SERVER:27017/trawl
      TRAWL_REDIS_URL=redis://:PASSWORD@SERVER:6379/0
  - path: /etc/trawl.source
    permissions: "0600"
    content: |
      REPOSITORY
  - path: /etc/sysctl.d/60-trawl.conf
    content: |
      net.core.rmem_max = 4194304
      net.ipv4.ip_local_port_range = 10240 65535

bootcmd:
  # The machine keeps its own resolver, which may be the only one that knows the servers' names.
  - [ln, -sf, /dev/null, /etc/systemd/system/unbound-resolvconf.service]

package_update: true
packages: [ca-certificates, git, python3-venv, unbound]

runcmd:
  - set -e
  - sysctl -p /etc/sysctl.d/60-trawl.conf
  - useradd --system --home-dir /var/lib/trawl --shell /usr/sbin/nologin trawl
  - git clone "$(cat /etc/trawl.source)" /opt/trawl
  - /opt/trawl/bin/trawl --version
  - install -m 644 /opt/trawl/deploy/unbound.conf /etc/unbound/unbound.conf.d/trawl.conf
  - install -m 644 /opt/trawl/deploy/trawl.service /etc/systemd/system/trawl.service
  - systemctl daemon-reload
  - systemctl enable --now trawl
  - systemctl restart unbound
