# accelerate launch --config_file recipes/accelerate/one_gpu.yaml -m hf_noisysent train DATA --output-dir out
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
