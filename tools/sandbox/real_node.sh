# Process 1 of the real node's namespaces. Every mount here is private, and
# when this shell dies the kernel ends every container.
set -eu

mount -t tmpfs none /run
mount -t tmpfs none /var/log
mount -t tmpfs none /var/lib

"$BUSYBOX" ip link set lo up
"$BUSYBOX" ip link add pods type bridge
"$BUSYBOX" ip addr add "$NODE_ADDRESS/16" dev pods
"$BUSYBOX" ip link set pods up

# The kubelet insists on these values. It gets stand-ins, so the host's stay.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 \
    kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 \
    kernel/keys/root_maxbytes=25000000; do
    stand_in=$(mktemp -p /run)
    echo "${setting#*=}" > "$stand_in"
    mount --bind "$stand_in" "/proc/sys/${setting%=*}"
done

# Mounted afresh, the hierarchies start at this namespace's own cgroup.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    umount -l /sys/fs/cgroup
    mount -t cgroup2 none /sys/fs/cgroup
else
    grep ' /sys/fs/cgroup/' /proc/mounts > /run/hierarchies
    while read -r _ directory type options _; do
        umount -l "$directory"
        mount -t "$type" -o "$options" none "$directory"
    done < /run/hierarchies
fi
mount --make-rshared /

"$PYTHON" -m sandbox.relay "$API_PORT" "$NODE/api.sock" &
containerd --config "$NODE/containerd.toml" &
ctr --connect-timeout 60s --namespace k8s.io images import "$NODE/image.tar" ||
    { sleep 3; ctr --namespace k8s.io images import "$NODE/image.tar"; }
kubelet --config "$NODE/kubelet.json" --kubeconfig "$KUBECONFIG" \
    --hostname-override localhost --node-ip "$NODE_ADDRESS" &
wait $!
