# /etc/tenure/tenure.yaml for the member a. On b and c, change the name and the three listen URLs.
name: a
data-dir: /var/lib/tenure
listen-client-urls: https://10.0.0.1:2379
listen-peer-urls: https://10.0.0.1:2380
listen-metrics-urls: http://10.0.0.1:2381
initial-cluster:
  - a=https://10.0.0.1:2380
  - b=https://10.0.0.2:2380
  - c=https://10.0.0.3:2380

client-transport-security:
  cert-file: /etc/tenure/member.crt
  key-file: /etc/tenure/member.key
  trusted-ca-file: /etc/tenure/ca.crt
  client-cert-auth: true

peer-transport-security:
  cert-file: /etc/tenure/member.crt
  key-file: /etc/tenure/member.key
  trusted-ca-file: /etc/tenure/ca.crt
