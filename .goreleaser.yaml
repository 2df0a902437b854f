# Run by .ci/release, which also installs and tries what this builds.
version: 2
project_name: apogee

builds:
  - main: ./cmd/apogee
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    flags: [-trimpath, -buildvcs=true]
    # The version is the tag or commit that Go stamps, as with `go install`.
    ldflags: [-s]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - { goos: windows, formats: [zip] }
    wrap_in_directory: true
    files: [README.md, CHANGELOG.md, docs, deploy/monitoring]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The Apogee project
    section: net
    description: |-
      message broker for RocketMQ and Kafka clients
      One binary with its name server, web console and command line.
    dependencies: [init-system-helpers (>= 1.62), systemd | systemd-standalone-sysusers | systemd-sysusers]
    mtime: "{{ .CommitDate }}"
    umask: 0o022
    contents:
      - { src: deploy/debian/apogee.service, dst: /usr/lib/systemd/system/apogee.service }
      - { src: deploy/debian/apogee.sysusers, dst: /usr/lib/sysusers.d/apogee.conf }
      - { src: deploy/debian/apogee.yaml, dst: /etc/apogee/apogee.yaml, type: config }
      - { src: docs, dst: /usr/share/doc/apogee }
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm
      postremove: deploy/debian/postrm

checksum:
  name_template: SHA256SUMS

changelog:
  disable: true

release:
  disable: true
