# nodes.sh fills in the words in capitals.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: ADDRESS
nodeRegistration:
  imagePullPolicy: Never
  taints: []
  kubeletExtraArgs:
    - {name: node-ip, value: ADDRESS}
timeouts:
  controlPlaneComponentHealthCheck: 2m
patches:
  directory: PATCHES
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: VERSION
imageRepository: localhost/lab
etcd:
  local: {dataDir: /var/lib/etcd, imageTag: lab}
dns:
  imageTag: v1.8.4
networking:
  serviceSubnet: 10.96.0.0/16
  podSubnet: PODS
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
oomScoreAdj: 0
# The disk is the machine's, and may be nearly full of other things.
imageGCHighThresholdPercent: 100
evictionHard: {imagefs.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%}
# Small, so that a test can rotate it.
containerLogMaxSize: 200Ki
containerLogMonitorInterval: 3s
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
oomScoreAdj: 0
conntrack: {maxPerCore: 0}
