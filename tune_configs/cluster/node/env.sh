# Read by ~/.bashrc on every node, and so by `ray exec`, `ray submit` and `ray attach`.
export PATH="$HOME/.rllib-pgsl/venv/bin:$PATH"
# A run on a node uses the cluster, and does not start a Ray of its own.
export RAY_ADDRESS=auto
